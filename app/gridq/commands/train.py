"""gridq train: train an agent and print the result."""

from argparse import ArgumentParser, Namespace

from gridq.commands import options
from gridq.commands.tables import format_grids, format_json, format_title
from qcore import Run, load_world
from qcore.env import can_terminate
from qcore.formatting import format_significant
from qcore.job import finish
from qcore.run import RunCounters
from qcore.settings import WORLD_SETTINGS
from qcore.validation import InputError
from qcore.verdict import judging_run, solving_for, target_of

MAX_WEIGHTS = 10  # more are only in the JSON
MAX_EPISODES = 5_000_000  # episodes in the JSON, which then takes some 100 MB
parse_count = options.make_int_parser(0, 10**12)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_world(parser)
    length = parser.add_mutually_exclusive_group()
    help_text = f"how many episodes (default: {options.DEFAULT_EPISODES})"
    length.add_argument("--episodes", type=parse_count, metavar="N", help=help_text)
    help_text = f"or how many steps (default: {options.DEFAULT_STEPS} if no episode ends, or until settled)"
    length.add_argument("--steps", type=parse_count, metavar="N", help=help_text)
    options.add_json(parser)
    options.add_settings(parser)


def run_command(arguments: Namespace) -> None:
    world = load_world(arguments.world)
    run = Run(world, keep_episodes=MAX_EPISODES if arguments.json else 0, **options.get_settings(arguments))
    previous = run.now
    if arguments.steps is None and arguments.episodes is None and run.planning:
        finish(run.iter_converge(options.MAX_SWEEPS))
    elif arguments.json:
        _advance_with_history(run, *_get_run_length(run, arguments))
    else:
        unit, count = _get_run_length(run, arguments)
        warmup = count * 9 // 10  # the reported mean covers the last tenth
        run.advance(**{unit: warmup})
        previous = run.now
        run.advance(**{unit: count - warmup})

    if arguments.json:
        names = "values", "q", "steps", "returns", "lengths"
        extras = ("chances",) * run.facts.has_v + ("weights",) * bool(run.weights)
        print(format_json(**{name: getattr(run, name) for name in names + extras}))
        return
    print(f"{format_title(world, arguments.world)}: {_describe_learner(run, arguments)}\n")
    print(_format_run_grids(run))
    print(f"\n{_format_counters(run)} · {_compute_verdict(run)}")
    for line in filter(None, (_format_weights(run), run.divergence, _format_progress(run, previous))):
        print(line)


def _get_run_length(run: Run, arguments: Namespace) -> tuple[str, int]:
    if arguments.steps is None and (arguments.episodes is not None or can_terminate(run.world)):
        return "episodes", options.DEFAULT_EPISODES if arguments.episodes is None else arguments.episodes
    return "steps", options.DEFAULT_STEPS if arguments.steps is None else arguments.steps


def _advance_with_history(run: Run, unit: str, count: int) -> None:
    if unit == "steps":
        run.advance(steps=count, episodes=MAX_EPISODES + 1)
    elif count <= MAX_EPISODES:
        run.advance(episodes=count)
    if (run.episodes if unit == "steps" else count) > MAX_EPISODES:
        raise InputError(f"--json lists at most {MAX_EPISODES:,} episodes. Ask for fewer {unit}, or omit it.")


def _describe_learner(run: Run, arguments: Namespace) -> str:
    """Return the algorithm's label and the main settings that it uses."""
    settings, spec = run.settings, run.facts
    exploration = f"softmax at {settings.temperature}" if settings.softmax else f"ε {settings.epsilon}"
    labels = {"alpha": f"α {settings.alpha}", "gamma": f"γ {settings.gamma}", "epsilon": exploration}
    labels |= {name: f"{name} {getattr(settings, name)}" for name in (*spec.settings, "seed")}
    overrides = [
        f"{name} {getattr(run, name)}" for name in WORLD_SETTINGS if name in options.get_settings(arguments)
    ]
    return ", ".join([spec.label, *(text for name, text in labels.items() if spec.uses(name)), *overrides])


def _format_run_grids(run: Run) -> str:
    """Format the run's grids, omitting the greedy actions for a prediction algorithm."""
    has_actions = run.facts.has_q or not run.facts.has_fixed_policy
    return format_grids(run.world, run.values, run.arrows, has_actions=has_actions)


def _format_counters(run: Run) -> str:
    if not (planning := run.planning):
        return f"Episode {run.episodes:,} · Step {run.steps:,}"
    improvements = f" · Improvement {planning.improvements:,}" * bool(planning.improvements)
    return f"Sweep {planning.k:,}{improvements} · {'settled' if planning.has_settled else 'not settled'}"


def _compute_verdict(run: Run) -> str:
    return finish(judging_run(finish(solving_for(target_of(run))), run)).text


def _format_weights(run: Run) -> str:
    if not 0 < len(weights := run.weights) <= MAX_WEIGHTS:
        return ""
    return "Weights: " + ", ".join(f"{name} {format_significant(weight)}" for name, weight in weights.items())


def _format_progress(run: Run, previous: RunCounters) -> str:
    if not run.facts.has_agent:
        return ""
    current, suffix = run.now, ", exploration included" * (not run.facts.has_fixed_policy)
    if episodes := current.episodes - previous.episodes:
        mean = format_significant((current.total_return - previous.total_return) / episodes)
        return f"Mean return since episode {previous.episodes:,}{suffix}: {mean}"
    if steps := current.steps - previous.steps:
        mean = format_significant((current.episode_return - previous.episode_return) / steps)
        return f"Mean reward since step {previous.steps:,}{suffix}: {mean}"
    return ""
