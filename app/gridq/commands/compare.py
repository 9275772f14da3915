"""gridq compare: algorithms, or values of a setting, over many seeds."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped]

from gridq import output
from gridq.commands.options import add_settings, add_world, get_settings, make_int_parser
from gridq.commands.tables import format_title
from gridq.comparison import charts
from gridq.comparison.plan import (
    NOISY_MEASURES,
    Plan,
    Results,
    Series,
    build_series,
    format_results_csv,
    format_setting,
    get_default_steps,
    has_episodes,
    uses_setting,
)
from gridq.text.numbers import format_quantity
from qcore import Sweep, load_world, sweep, sweeping
from qcore.algorithms import ALGORITHMS, DEFAULT_PAIR, get_algorithm
from qcore.experiments import (
    DEFAULT_EPISODES,
    DEFAULT_SEEDS,
    MAX_EPISODES,
    MEASURES,
    check_size,
    default_measure,
    format_with_margin,
    measures_for,
)
from qcore.expressions import SETTING_INPUTS
from qcore.job import finish
from qcore.settings import DEFAULTS, TYPES, WORLD_SETTINGS, Settings, build_settings, override_world
from qcore.validation import InputError, format_suggestion
lazy from gridq.drawing.chart_figure import build_chart_figure
lazy from gridq.drawing.svg import render_svg
lazy from gridq.figures.formats import SUFFIXES, encode_figure
lazy from gridq.settings import read_setting
lazy from gridq.templates import render_macro

VARIABLE_SETTINGS = [name for name in TYPES if name not in ("algorithm", "seed")]
NUMERIC_SETTINGS = [name for name in VARIABLE_SETTINGS if TYPES[name] in (int, float)]
HTML_SUFFIXES = (".html", ".htm")


def add_arguments(parser: ArgumentParser) -> None:
    add_world(parser)
    add, parse_count = parser.add_argument, make_int_parser(1, MAX_EPISODES)
    help_text = f"once for each: {', '.join(ALGORITHMS)} (default: {' and '.join(DEFAULT_PAIR)})"
    add("--algorithm", action="append", dest="algorithms", metavar="NAME", help=help_text)
    help_text = f"runs of each (default: {DEFAULT_SEEDS})"
    add("--seeds", type=parse_count, default=DEFAULT_SEEDS, metavar="N", help=help_text)
    add_length = parser.add_mutually_exclusive_group().add_argument
    add_length("--episodes", type=parse_count, metavar="N", help=f"in each run (default: {DEFAULT_EPISODES})")
    help_text = "or so many steps (the default where there are no episodes)"
    add_length("--steps", type=parse_count, metavar="N", help=help_text)
    add("--measure", choices=MEASURES, help="what to report (default: the one that tells them apart best)")
    help_text = "plot against these values, as in alpha=0.1,0.5,1"
    add("--vary", type=partial(_parse_values, NUMERIC_SETTINGS), metavar="SETTING=X,Y,...", help=help_text)
    help_text = "draw one curve for each of these values, as in planning_steps=0,5,50"
    add("--each", type=partial(_parse_values, VARIABLE_SETTINGS), metavar="SETTING=X,Y,...", help=help_text)
    help_text = "change the world after this step, as in 1000=gap-left"
    add("--change", type=_parse_change, action="append", default=[], metavar="STEP=WORLD", help=help_text)
    add("--csv", type=Path, metavar="FILE", help="write the means of every episode, or step, here")
    add("--plot", type=Path, metavar="FILE", help="write the charts here: .html, .svg, .png, .pdf or .tex")
    add_settings(parser, *(name for name in TYPES if name != "algorithm"))


def run_command(arguments: Namespace) -> None:
    plan = _build_plan(arguments)
    _check_outputs(arguments.csv, arguments.plot)
    results = _run_sweeps(plan)
    heading, note = format_title(plan.world, arguments.world), _format_note(plan, results[0][0], arguments)
    rows = _build_rows(plan, results)
    print(f"{heading}: {note}\n\n{_format_table(rows)}", flush=True)

    files = {arguments.csv: finish(format_results_csv(plan, results)).encode()} if arguments.csv else {}
    if path := arguments.plot:
        plots = charts.build_plots(plan, results, finish(charts.compute_levels(plan)), with_legend=True)
        figure = build_chart_figure(*(plot.chart for plot in plots))
        if path.suffix.lower() in SUFFIXES:
            files[path] = encode_figure(figure, path.suffix)
        else:
            files[path] = render_macro(
                "compare/report.report", heading, note, render_svg(figure), rows
            ).encode()
    output.write_files(files)


def _build_plan(arguments: Namespace) -> Plan:
    world, overrides = load_world(arguments.world), get_settings(arguments)
    (against, values), (each, each_values) = arguments.vary or ("", ()), arguments.each or ("", ())
    has_expression = SETTING_INPUTS.keys() & {each, *overrides}
    default_names = (DEFAULT_PAIR[0], "expression") if has_expression else DEFAULT_PAIR
    names = list(dict.fromkeys(arguments.algorithms or default_names))
    labels = [get_algorithm(name).label for name in names]
    for varied in filter(None, (against, each)):
        if varied in overrides:
            raise InputError(f"{varied} is both set and varied. Leave one out.")
    if each and each == against:
        raise InputError(f"{each} is in both --vary and --each. Leave one out.")
    world, settings = override_world(world, overrides)
    learners = [build_settings(world, settings | {"algorithm": name}) for name in names]
    series = tuple(entry for learner in learners for entry in build_series("", learner, each, each_values))
    for varied in filter(None, (against, each)):
        if not any(uses_setting(entry.settings, varied) for entry in series):
            raise InputError(f"{varied} has no effect on {' or '.join(labels)}. Change --algorithm.")

    unit, length = "episode", arguments.episodes or DEFAULT_EPISODES
    if arguments.steps or not (arguments.episodes or has_episodes(world, names)):
        unit, length = "step", arguments.steps or get_default_steps(names)
    measure = arguments.measure or default_measure(world, names, by_step=unit == "step")
    if measure not in (available := measures_for(world, names)):
        cause = "a planner earns no rewards" if len(available) == 1 else "no episode ends in this world"
        raise InputError(f"There is no {measure} to measure, since {cause}. Choose {' or '.join(available)}.")
    changes = tuple(
        (step, override_world(load_world(name), overrides)[0]) for step, name in sorted(arguments.change)
    )
    plan = Plan(world, series, arguments.seeds, length, unit, measure, each, against, values, changes)

    check_size(_count_runs(plan), length, unit)
    for entry in series:  # creating the job validates its arguments
        sweeping(world, plan.seeds, **plan.build_kwargs(entry.settings))
    return plan


def _count_runs(plan: Plan) -> int:
    return len(plan.series) * (len(plan.values) or 1) * plan.seeds


def _run_sweeps(plan: Plan) -> Results:
    with tqdm(total=_count_runs(plan), unit="run", leave=False, disable=None) as bar:

        def run_sweep(variant: Settings) -> Sweep:
            offset = bar.n
            keywords = plan.build_kwargs(variant)
            keywords["progress"] = lambda done, _: bar.update(offset + done - bar.n)
            return replace(sweep(plan.world, plan.seeds, **keywords), settings=variant)

        return [[run_sweep(variant) for variant in plan.get_variants(series)] for series in plan.series]


def _parse_values(choices: list[str], text: str) -> tuple[str, tuple[Any, ...]]:
    name, _, raw_values = text.partition("=")
    name = name.replace("-", "_")
    if name not in choices:
        raise ArgumentTypeError(f"cannot vary {name!r:.40}. {format_suggestion(name, choices)}".rstrip("."))
    if not raw_values:
        raise ArgumentTypeError(f"list values with commas, as in {name}=0,1")
    tokens = [""]
    for piece in raw_values.split(","):  # a comma inside parentheses belongs to an expression
        is_nested = tokens[-1].count("(") > tokens[-1].count(")")
        tokens += [f"{tokens.pop()},{piece}" if is_nested else piece]
    try:
        return name, tuple(dict.fromkeys(read_setting(name, token) for token in tokens[1:]))
    except InputError as error:
        raise ArgumentTypeError(str(error).rstrip(".")) from None


def _parse_change(text: str) -> tuple[int, str]:
    step, _, world = text.partition("=")
    if not (step.isdecimal() and world):
        raise ArgumentTypeError("give a step and a world, as in 1000=gap-left")
    return int(step), world


def _check_outputs(csv: Path | None, plot: Path | None) -> None:
    output.check_files(*filter(None, (csv, plot)))
    if csv:
        output.check_suffix(csv, (".csv", ".txt"))
    if plot:
        output.check_suffix(plot, (*HTML_SUFFIXES, *SUFFIXES))


def _format_note(plan: Plan, first: Sweep, arguments: Namespace) -> str:
    """Describe the experiment: its size, α, γ, ε and every other non-default setting."""
    parts = [
        f"{name} {value}"
        for name, value in first.settings._asdict().items()
        if name not in ("algorithm", plan.against, plan.each, *WORLD_SETTINGS)
        and any(uses_setting(series.settings, name) for series in plan.series)
        and (name in ("alpha", "gamma", "epsilon") or value != DEFAULTS[name])
    ]
    parts += [f"{name} {value}" for name, value in get_settings(arguments).items() if name in WORLD_SETTINGS]
    parts += [f"a new world after step {step:,}" for step, _ in plan.changes]
    size = f"{format_quantity(plan.seeds, 'seed')} × {format_quantity(plan.length, plan.unit_label)}"
    greedy = f" A greedy episode is cut off after {first.horizon:,} steps." * charts.has_greedy_policies(plan)
    return f"{', '.join([size, *parts])}. Means with 95% confidence.{greedy}"


def _build_rows(plan: Plan, results: Results) -> list[list[str]]:
    """Return the rows of the results table, starting with the header row."""
    measure, mean_heading = plan.measure, charts.TITLES[plan.measure] + ", mean" * (plan.measure == "error")

    def build_row(series: Series, sweep: Sweep) -> dict[str, str]:
        label = series.label + (f", {format_setting(plan.against, sweep.settings)}" if plan.against else "")
        cells = {"Algorithm": label, mean_heading: format_with_margin(sweep.summary())}
        if measure != "cumulative":
            final_heading = "In the last fifth" if measure in NOISY_MEASURES else "At the end"
            cells[final_heading] = format_with_margin(charts.compute_final_band(sweep, measure))
        if charts.has_greedy_policies(plan):
            cells["Greedy return"] = format_with_margin(charts.compute_final_band(sweep, charts.GREEDY))
            cells["Greedy cut off"] = f"{1 - sweep.greedy_ended[:, -1].mean():.1%}"
        if any(item.diverged.any() for sweeps in results for item in sweeps):
            cells["Diverged"] = f"{sweep.diverged.mean():.1%}"
        return {heading: "none" if text == "nan" else text for heading, text in cells.items()}

    pairs = zip(plan.series, results, strict=True)
    rows = [build_row(series, sweep) for series, sweeps in pairs for sweep in sweeps]
    return [list(rows[0]), *(list(item.values()) for item in rows)]


def _format_table(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    padded_rows = ([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)] for row in rows)
    return "\n".join(map("   ".join, padded_rows))
