"""Runs: one agent in one world, with a history that can be replayed."""

from qcore.formats.transition_text import Transition, format_transition, parse_transitions
from qcore.learning.agent import UpdateKind
from qcore.learning.loop import RunCounters
from qcore.run.backup import Backup, Planning
from qcore.run.custom_table import Reordering, Table, better_order, iter_read_table, read_table
from qcore.run.episode_limits import validate_termination
from qcore.run.learner import MAX_BLOCKING_STATES, STEP_CHANGES
from qcore.run.observation import resolve_transitions
from qcore.run.run import Run
from qcore.run.snapshot import Snapshot
from qcore.run.timeline import Change
from qcore.run.update import Update

__all__ = [
    "MAX_BLOCKING_STATES",
    "STEP_CHANGES",
    "Backup",
    "Change",
    "Planning",
    "Reordering",
    "Run",
    "RunCounters",
    "Snapshot",
    "Table",
    "Transition",
    "Update",
    "UpdateKind",
    "better_order",
    "format_transition",
    "iter_read_table",
    "parse_transitions",
    "read_table",
    "resolve_transitions",
    "validate_termination",
]
