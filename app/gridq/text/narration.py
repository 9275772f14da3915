"""Selects the narration from the run's current state alone, so a reload or a rewind gives the same message.

A message is selected only after each of its claims has been checked. The fallback states plain facts.
"""

from typing import NamedTuple

import numpy as np

from gridq.session.episode_outcomes import (
    EpisodeOutcome,
    classify_episodes,
    classify_terminal,
    count_goals,
    has_reached_goal,
    is_goal_reachable,
)
from gridq.session.evaluator import Evaluator
from gridq.session.milestones import (
    get_bootstrapped_mask,
    get_rewarded_actions,
    is_first_bootstrap,
    propagates_from_goals,
    uses_bootstrapping,
)
from gridq.text.numbers import format_number, format_quantity
from qcore import Run
from qcore.algorithms import PolicyKind
from qcore.env import IntArray, Position, get_dynamics
from qcore.path import greedy_path
from qcore.run import STEP_CHANGES, UpdateKind

START_VALUE_TITLE = "Value has reached the start"
LOW_VALUE_RATIO = 0.25  # of the start's exact value; below it, START_VALUE_TITLE applies
MIN_VISIBLE_EPSILON = 0.01
EPISODES_BEFORE, EPISODES_AFTER = 10, 60  # the windows compared around a change of ε


class Callout(NamedTuple):
    position: Position
    text: str
    toward: Position  # the transition's landing cell
    has_arrived: bool = False  # whether to draw the agent at `toward`, which is a goal


class NarrationMessage(NamedTuple):
    title: str
    text: str
    statistics: str = ""  # these change too often for a screen reader to announce
    callout: Callout | None = None
    epsilon: float | None = None  # a value to suggest


def select_message(run: Run, evaluator: Evaluator) -> NarrationMessage:
    spec, verdict = run.facts, evaluator.verdict
    verdict_text = f"{verdict.text[0].upper()}{verdict.text[1:]}." if verdict and run.steps else ""
    if run.divergence:
        return NarrationMessage("It has stopped learning", run.divergence)
    if not spec.has_agent:
        return _describe_planning(run)
    if run.queued_transitions or (run.last_update and run.last_update.observed):
        text = "It learns from each one as if it had happened, whatever the world's rules say."
        return NarrationMessage("It is given its transitions", text)
    if not run.steps:
        return _describe_start(run)
    if spec.has_expression:  # the other messages make claims about how values are learned
        title = (
            "Your rule has found the best policy" if verdict and verdict.is_reached else "It uses your rule"
        )
        return NarrationMessage(title, "Each arrow shows the move with the highest Q.", verdict_text)
    if spec.has_fixed_policy:
        title = "Its values are close" if verdict and verdict.is_reached else "It follows a fixed policy"
        return NarrationMessage(
            title, "It does not look for better moves, only for what each cell is worth.", verdict_text
        )
    if count_goals(run.world) and not is_goal_reachable(run.world):
        return NarrationMessage(
            f"No way leads to {_format_goal(run)}", "No moves can take it there from the start.", verdict_text
        )
    outcomes = classify_episodes(run)
    if message := _describe_search(run, outcomes) or _describe_propagation(run, evaluator):
        return message
    last_edit = max((change.episode for change in run.changes if change.name == "world"), default=0)
    outcomes[:last_edit] = EpisodeOutcome.UNKNOWN  # exclude episodes from earlier worlds
    if epsilon_message := _describe_epsilon_change(run, outcomes):
        return epsilon_message
    path_message = _describe_path(run, evaluator, verdict_text)
    return (
        path_message
        if path_message.title == START_VALUE_TITLE
        else path_message._replace(epsilon=_suggest_epsilon(run, outcomes))
    )


def _format_goal(run: Run) -> str:
    return "the star" if count_goals(run.world) == 1 else "a star"


def _describe_start(run: Run) -> NarrationMessage:
    if run.facts.has_fixed_policy:
        text = "It will follow a fixed policy, and learn from its rewards what each cell is worth."
    elif any(change.name == "q" for change in run.changes):
        text = "It starts from a table of scores that it was given."
    elif count_goals(run.world):
        text = f"You can see {_format_goal(run)}, but it has to find out what pays by trying moves."
    else:
        text = "It has to find out what pays by trying moves."
    return NarrationMessage("The yellow dot is the agent", text)


def _describe_search(run: Run, outcomes: IntArray) -> NarrationMessage | None:
    """Return a message up to the step at which the agent first reaches a goal, and None afterward."""
    update, goal, has_arrived = run.last_update, _format_goal(run), has_reached_goal(run)
    earlier = outcomes[:-1] if has_arrived else outcomes
    has_never_arrived = (
        len(outcomes) == run.episodes
        and not np.isin(earlier, (EpisodeOutcome.GOAL, EpisodeOutcome.UNKNOWN)).any()
    )
    if not (has_never_arrived and count_goals(run.world)):
        return None
    is_propagating, table = propagates_from_goals(run), run.q_by_state[np.isfinite(run.q_by_state)]
    if update and has_arrived:
        callout = Callout(update.state, "The last move", update.landing, has_arrived=not update.driven)
        if is_propagating and run.values[run.world.state_space.get_index(update.state, update.layer)] > 0:
            callout = callout._replace(text="This move now has a score")
            return _describe_first_goal(run, int(np.count_nonzero(table > 0)))._replace(callout=callout)
        text = "That ends the episode. It will begin again, and keep what it has learned."
        return NarrationMessage(f"It has reached {goal}", text, callout=callout)

    if run.layer:
        text = (
            "Each cell is now another state, with scores of its own. The buttons by the grid show the rest."
        )
        return NarrationMessage(f"It holds {' and '.join(run.world.list_collected(run.layer))}", text)
    has_only_losses = run.facts.takes_table and run.q0 == 0 and table.max() == 0 > table.min()
    if pit_count := int(np.count_nonzero(outcomes == EpisodeOutcome.PIT)):
        summary = "It has learned only what to avoid" if has_only_losses else "It begins again"
        text = f"That ends an episode. {summary}, and has yet to find {goal}."
        return NarrationMessage(
            "It has fallen into a pit", text, f"{format_quantity(pit_count, 'fall')} so far."
        )
    if is_propagating and not table.any():
        return NarrationMessage(
            "Wandering blind", f"Every move still scores 0, so only luck can lead it to {goal}."
        )
    if has_only_losses:
        return NarrationMessage(
            f"Looking for {goal}", "Moves that cost it now score below 0, so untried ones look better."
        )
    return NarrationMessage(f"Looking for {goal}", "It has not got there yet.")


def _describe_first_goal(run: Run, credited_count: int) -> NarrationMessage:
    is_unassisted = not any(change.name in STEP_CHANGES for change in run.changes)
    title = f"It found {_format_goal(run)}" + ", by luck" * is_unassisted
    if credited_count > 1:
        return NarrationMessage(
            title, "Earlier moves share the credit at once.", f"{credited_count:,} now have a score."
        )
    bootstrap_text = " Later, a move that leads to its cell can borrow from it." * (
        run.gamma > 0 and uses_bootstrapping(run)
    )
    return NarrationMessage(title, f"Only the last move gets the credit.{bootstrap_text}")


def _describe_propagation(run: Run, evaluator: Evaluator) -> NarrationMessage | None:
    """Return a message from the first positive Q-value until a start state has one."""
    if not (propagates_from_goals(run) and uses_bootstrapping(run)):
        return None
    positive, update = run.q_by_state > 0, run.last_update
    bootstrap_message = NarrationMessage(
        "A cell borrows from its neighbour",
        "A move led to a cell that has a score. So it takes a share of the score ahead.",
    )
    if update and is_first_bootstrap(run):
        return bootstrap_message._replace(
            callout=Callout(update.state, "This move borrows from the next cell", update.landing)
        )
    if not positive.any() or positive[get_dynamics(run.world).starts].any():
        return None
    if evaluator.solution and evaluator.solution.start_value <= 0:  # it never becomes positive
        return None
    if not (positive & ~get_rewarded_actions(run.world)).any():
        return _describe_first_goal(run, 1)
    is_multi_step = run.facts.overlay == "traces" or (run.facts.uses("n_steps") and run.n_steps > 1)
    if np.count_nonzero(get_bootstrapped_mask(run)) == 1 and not is_multi_step:
        return bootstrap_message
    discount_text = ", and fades by γ at each step" * (run.gamma < 1)
    cell_count = int(np.count_nonzero(positive.any(axis=1)))
    text = f"It passes from cell to cell{discount_text}. The start has none yet."
    return NarrationMessage(
        f"Value spreads back from {_format_goal(run)}",
        text,
        f"It is in {format_quantity(cell_count, 'state' if run.world.pickups else 'cell')}.",
    )


def _describe_path(run: Run, evaluator: Evaluator, verdict_text: str) -> NarrationMessage:
    """Describe where the greedy policy leads."""
    world, verdict, solution = run.world, evaluator.verdict, evaluator.solution
    is_custom = run.last_update and run.last_update.kind == UpdateKind.CUSTOM
    default_message = NarrationMessage(
        "It is learning", "It uses your own rule." if is_custom else f"{run.facts.hint}.", verdict_text
    )
    if run.now.alpha == 0 and run.facts.takes_table and not is_custom:
        return NarrationMessage(
            "With α at 0, it learns nothing", "Each update leaves its score as it was.", verdict_text
        )
    if not (run.q_by_state[np.isfinite(run.q_by_state)] != run.q0).any():
        cause = " It learns only when an episode ends." * (not uses_bootstrapping(run) and not run.episodes)
        return NarrationMessage(
            "It has learned nothing yet", f"Every score is still as it began.{cause}", verdict_text
        )
    # An exploring on-policy learner's greedy actions keep changing, so a message about them would flicker.
    if not (verdict and solution) or solution.epsilon:
        return default_message
    row, column = greedy_path(world, np.where(run.arrows, 1.0, np.nan))[-1][-1]
    cell, starts = world.legend[world.map[row][column]], get_dynamics(world).starts
    has_path = cell.ends and classify_terminal(cell) == EpisodeOutcome.GOAL and verdict.kind != "loops"
    exploration_text = " It still strays, since ε makes it explore." * _is_exploring(run)

    if verdict.is_reached and has_path and run.gamma > 0:
        return NarrationMessage(
            "It has found the best path", f"No way from the start is better.{exploration_text}"
        )
    if verdict.is_reached:
        return default_message._replace(title="It has found the best policy")
    path_text = f"The arrows lead from the start to {_format_goal(run)}."
    if len(starts) == 1 and propagates_from_goals(run):
        value, exact = run.values.flat[starts[0]], solution.values.flat[starts[0]]
        if 0 < value < LOW_VALUE_RATIO * exact:
            return NarrationMessage(
                START_VALUE_TITLE, path_text if has_path else "It is faint as yet.", verdict_text
            )
    policy_text = (
        "It chooses by the arrows, except when ε makes it explore." if exploration_text else path_text
    )
    return NarrationMessage("It has a path", policy_text, verdict_text) if has_path else default_message


def _is_exploring(run: Run) -> bool:
    """Return whether the effective ε at the start state is at least MIN_VISIBLE_EPSILON."""
    visits = run.visits.reshape(-1, run.world.moves)[get_dynamics(run.world).starts[0]].sum()
    epsilon = run.now.epsilon / (1 + visits) ** run.epsilon_power
    return bool(run.facts.uses("epsilon") and not run.softmax and epsilon >= MIN_VISIBLE_EPSILON)


def _suggest_epsilon(run: Run, outcomes: IntArray) -> float | None:
    """Return 0 once most episodes reach a goal, unless the user has already changed ε."""
    is_unchanged = not any(change.name == "epsilon" and change.step for change in run.changes)
    return 0.0 if is_unchanged and _is_exploring(run) and _is_succeeding(outcomes, run.episodes) else None


def _is_succeeding(outcomes: IntArray, episode: int) -> bool:
    """Return whether most of the EPISODES_BEFORE episodes before `episode` reached a goal."""
    return bool(
        np.count_nonzero(outcomes[max(0, episode - EPISODES_BEFORE) : episode] == EpisodeOutcome.GOAL)
        > EPISODES_BEFORE / 2
    )


def _describe_epsilon_change(run: Run, outcomes: IntArray) -> NarrationMessage | None:
    """Describe the effect of a change of ε, if it is the latest change and within EPISODES_AFTER."""
    changes = [change for change in run.changes if change.step]
    last = changes[-1] if changes else None
    if not last or last.name != "epsilon" or run.softmax or run.episodes > last.episode + EPISODES_AFTER:
        return None
    first = next(change for change in changes if change.episode >= last.episode - 1)  # of a slider's drag
    if not _is_succeeding(outcomes, first.episode):
        return None
    reached, lengths = outcomes == EpisodeOutcome.GOAL, run.lengths
    before = slice(max(0, first.episode - EPISODES_BEFORE), first.episode)
    after = slice(last.episode + 1, None)

    def format_mean_steps(episodes: slice) -> str:
        return format_number(float(lengths[episodes][reached[episodes]].mean().round(1)))

    title, text = (
        "With ε at 0, it stops exploring",
        "It always chooses by its arrows, so it may miss a better way.",
    )
    if last.value:
        title = f"ε was set to {format_number(last.value)}"
        text = "The higher ε is, the more it strays and explores."
    statistics = f"took {format_mean_steps(before)} steps before"
    if reached[after].any():
        statistics = f"now averages {format_mean_steps(after)} steps, against {format_mean_steps(before)}"
    return NarrationMessage(title, text, f"A trip to {_format_goal(run)} {statistics}.")


def _describe_planning(run: Run) -> NarrationMessage:
    planning, update = run.planning, run.last_update
    assert planning
    if not run.steps:
        text = "It knows the world's rules, so it need not explore. A sweep updates every cell at once."
        return NarrationMessage("There is no agent here", text)
    if planning.has_settled:
        return NarrationMessage("The values have settled", "Another sweep would change nothing that matters.")
    if update and update.kind == UpdateKind.IMPROVEMENT and not update.updates:
        return NarrationMessage("No arrow turns", "Each still looks best, but the values have yet to settle.")
    if update and update.kind == UpdateKind.IMPROVEMENT:
        changed_text = f"{format_quantity(int(planning.turned.sum()), 'cell')} changed."
        return NarrationMessage(
            "The policy improves", "Each arrow turns to the move that now looks best.", changed_text
        )
    if run.facts.policy == PolicyKind.IMPROVED:
        return NarrationMessage(
            "It evaluates its policy", "The arrows stay as they are, while the values catch up."
        )
    is_unmodified = run.q0 == 0 and not any(change.step for change in run.changes)
    statistics = f"Each value now counts the next {format_quantity(planning.k, 'reward')}." * is_unmodified
    return NarrationMessage(
        "Each sweep looks one move further", "Every cell is updated from the old values.", statistics
    )
