"""The views of the Learn tab. The Edit and Lessons tabs show most of them too."""

from gridq.session.session import Session
from gridq.ui.learn.card import Card
from gridq.ui.learn.controls import Controls
from gridq.ui.learn.curve import Curve
from gridq.ui.learn.discarded import DiscardedFuture
from gridq.ui.learn.grid import Grid
from gridq.ui.learn.inspector import Inspector
from gridq.ui.learn.narration import Narration
from gridq.ui.learn.playback_controls import PlaybackControls
from gridq.ui.learn.policy_editor import PolicyEditor
from gridq.ui.learn.rule import RuleEditor
from gridq.ui.learn.transitions import TransitionForm
from gridq.ui.learn.world_controls import WorldControls
from gridq.ui.view import View


def create_learn_views(session: Session) -> list[View]:
    """Return the views in order of priority for pointer and key events."""
    classes = (
        *(PolicyEditor, Card, RuleEditor, TransitionForm, Inspector, Grid, PlaybackControls, DiscardedFuture),
        *(Controls, WorldControls, Curve, Narration),
    )
    return [view_class(session) for view_class in classes]
