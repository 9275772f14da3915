"""Checking a student's own update rule."""

from qcore.homework.check import check_rule
from qcore.homework.expression import diagnose_expression
from qcore.homework.mistakes import apply_target, list_step_mistakes, list_target_mistakes

__all__ = ["apply_target", "check_rule", "diagnose_expression", "list_step_mistakes", "list_target_mistakes"]
