"""A session initialized from a caller's run, update rule or Q-table."""

from collections.abc import Callable
from typing import Any

from gridq.session.session import RESTART_SETTINGS, Session
from qcore import Run, World
from qcore.settings import WORLD_SETTINGS, build_settings, override_world
from qcore.validation import InputError


class WidgetSession(Session):
    """Its custom rule applies to every algorithm that is selected, or else the selection is rejected."""

    def __init__(
        self, source: Run | World, rule: Callable[..., Any] | None, q: Any, settings: dict[str, Any]
    ) -> None:
        if isinstance(source, World):
            world, settings = override_world(source, settings)
            super().__init__(world, rule=rule, **build_settings(world, settings)._asdict())
        else:
            overrides = {name: settings[name] for name in WORLD_SETTINGS if settings.get(name) is not None}
            _, settings = override_world(source.world, settings)
            merged = build_settings(source.world, source.settings._asdict() | settings)
            conflicts = [name for name in RESTART_SETTINGS if getattr(merged, name) != getattr(source, name)]
            if conflicts:
                raise InputError(f"Another {conflicts[0]} needs a new run. Give it to Run, not to Widget.")
            if rule and rule is not source.rule:
                raise InputError("Another rule needs a new run. Give it to Run, not to Widget.")
            super().__init__(source.world, rule=source.rule, **merged._asdict())
            self.set_run(source)
            self.update_settings(**merged._asdict(), **overrides)
        if q is not None:
            self.set_initial_q(q)

    def set_initial_q(self, table: Any) -> None:
        self.run.q = table
        self.release_update()

    def set_rule(self, rule: Callable[..., Any] | None) -> None:
        """Start a new run with `rule`, or with the algorithm's own update if it is None."""
        if rule is not None:
            Run(self.run.world, algorithm=self.run.algorithm, rule=rule)  # raises before anything changes
        self.rule = rule
        self.restart_run()

    def restart_run(self, world: World | None = None, **settings: Any) -> None:
        try:
            super().restart_run(world, **settings)
        except TypeError as error:  # the rule's parameters do not match the new algorithm
            raise InputError(str(error)) from None
