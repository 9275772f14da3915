"""The prompt to restore a future that a change after a rewind has discarded."""

from gridq.session import jumps
from gridq.session.drivers import ReplayJump, Task
from gridq.session.session import KEEP_EPISODES, Session
from gridq.sharing.scene import Scene
from gridq.templates import render_cached_macro
from gridq.ui.view import Frame, Inputs, View
from qcore import Run


class DiscardedFuture(View):
    """The run holds its discarded future. After a reload, this view holds it as a scene instead."""

    scene_key = "discarded"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._dismissed: object = None  # the `run.discarded` whose prompt was dismissed
        self._reloaded: tuple[Run | None, Scene | None] = None, None  # the scene, and its run

    @property
    def _is_in_run(self) -> bool:
        return bool(self.session.run.discarded) and self.session.run.discarded is not self._dismissed

    @property
    def _reloaded_scene(self) -> Scene | None:
        run, scene = self._reloaded
        return scene if run is self.session.run and not self.session.run.discarded else None

    def get_inputs(self) -> Inputs:
        discarded, scene, steps = self.session.run.discarded, self._reloaded_scene, None
        if discarded and self._is_in_run:
            steps = discarded.step, discarded.end.steps
        elif scene:
            steps = scene.step, (scene.future or scene).step
        return (steps,)

    @staticmethod
    def render_outputs(steps: tuple[int, int] | None) -> Frame:
        return {"discarded": render_cached_macro("page/fragments.discarded", steps)}

    def save_state(self, *, shared: bool = False) -> object:
        if shared:
            return None
        run, scene = self.session.run, self._reloaded_scene
        if (discarded := run.discarded) and self._is_in_run:
            scene = Scene.from_future(run, discarded.step, discarded.changes, discarded.end.steps)
        return scene.to_document() if scene else None

    def get_scene_inputs(self) -> object:
        return self.session.run.discarded, self._is_in_run, self._reloaded_scene

    def load_state(self, saved: object) -> None:
        self._reloaded = None, None
        if saved is not None:
            self._reloaded = self.session.run, Scene.from_document(saved)

    def on_bring_back(self, _: object) -> None:
        if scene := self._reloaded_scene:
            self.session.start_driver(ReplayJump(self._replay_scene(scene)))
        elif self.session.run.discarded:
            self.session.start_driver(ReplayJump(jumps.restore_future(self.session.run)))

    def _replay_scene(self, scene: Scene) -> Task:
        """Replay `scene` into a new run, which replaces the current one only once it is complete."""
        old_run = self.session.run
        run = Run(scene.world, keep_episodes=KEEP_EPISODES, rule=old_run.rule, **scene.settings._asdict())
        yield from scene.replay_into(run)
        self.session.set_run(run)
        changes = old_run.changes + old_run.pending_changes
        self._reloaded = run, Scene.from_future(old_run, scene.step, changes, old_run.timeline_end.steps)

    def on_let_go(self, _: object) -> None:
        self._dismissed, self._reloaded = self.session.run.discarded, (None, None)
