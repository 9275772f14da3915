"""The controls that choose a policy, and draw one as text or by tapping cells."""

import numpy as np

from gridq.session.drivers import keep_converged
from gridq.session.session import Session
from gridq.settings import read_setting
from gridq.ui.view import Frame, Inputs, Pointer, View
from qcore.env import RANDOM, draw_policy, get_dynamics, is_drawn_policy, read_drawing
from qcore.validation import parse_boolean

DRAWN_OPTION = "drawn"  # of the policy select


class PolicyEditor(View):
    tabs = ("learn", "lessons")
    follower_outputs = ("policy_drawing", "policy_text")

    def __init__(self, session: Session, prefix: str = "") -> None:
        super().__init__(session, prefix)
        self.accepts_taps = False

    def get_inputs(self) -> Inputs:
        run = self.session.run
        return run.policy if run.facts.uses("policy") and is_drawn_policy(
            run.policy
        ) else "", self.accepts_taps

    @staticmethod
    def render_outputs(drawing: str, accepts_taps: bool) -> Frame:
        return {
            "policy_drawing": {"hidden": not drawing},
            "policy_text": drawing.replace("/", "\n"),
            "policy_taps": accepts_taps,
        }

    def on_policy(self, value: object) -> None:
        """Select a named policy, or convert the current one to a drawing."""
        if value == DRAWN_OPTION:
            world = self.session.run.world
            probabilities = world.state_space.to_states(np.nan_to_num(self.session.run.chances))
            has_arrow = (probabilities == 0).any(axis=1) & (get_dynamics(world).action_counts > 1)
            value = draw_policy(np.where(has_arrow, probabilities.argmax(axis=1), RANDOM), world)
            self.accepts_taps = True
        self.on_policy_text(value)

    def on_policy_text(self, text: object) -> None:
        with keep_converged(self.session, is_enabled=self.session.run.facts.has_fixed_policy):
            self.session.update_settings(policy=read_setting("policy", text))

    def on_policy_taps(self, is_on: object) -> None:
        self.accepts_taps = parse_boolean("policy_taps", is_on)

    def handle_pointer(self, pointer: Pointer) -> bool:
        """Turn the tapped cell's arrow to the next action, and after the last action remove it."""
        if pointer.kind != "tap" or pointer.shift or not all(self.get_inputs()):
            return False
        run = self.session.run
        state = run.world.state_space.encode_state(pointer.position, self.session.displayed_layer)
        if get_dynamics(run.world).action_counts[state] > 1:
            actions = read_drawing(run.policy, run.world)
            actions[state] += 1
            self.on_policy_text(draw_policy(np.where(actions < run.world.moves, actions, RANDOM), run.world))
        return True
