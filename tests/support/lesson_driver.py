"""A page driver for lessons, and a replay of a lesson's scene from any seed."""

from page_driver import PageDriver

from gridq.lessons.catalog import load_built_in_lesson
from qcore import Run


class LessonDriver(PageDriver):
    def __init__(self, lesson=None, scene=0):
        super().__init__()
        self.send_control("tab", "lessons")
        if lesson:
            self.send_control("lesson", lesson).send_control("lesson_scene", scene)

    @property
    def card(self):
        return self.get_text("lesson_card")

    @property
    def view(self):
        return next(view for view in self.page.views if view.scene_key == "lessons")

    @property
    def progress(self):
        return self.view.progress

    def upload_lesson(self, text):
        return self.upload_file("lesson_file", text)

    def finish_scene(self, seconds=1.0):
        """Run the scene to its end, in ticks of `seconds`."""
        while self.session.is_playing:
            self.run_tick(seconds)
        return self.wait_idle()

    def play_scene(self, seconds=1.0):
        return self.send_control("lesson_next").finish_scene(seconds)


def replay_scene(lesson, index, seed):
    """Return the final run of scene `index` from `seed`, computed without a page."""
    scene = load_built_in_lesson(lesson).scenes[index]
    run = Run(scene.world, **scene.settings | {"seed": seed})
    run.compile()
    for command in scene.before + scene.run:
        run.world = command.world or run.world
        for name, value in command.settings.items():
            setattr(run, name, value)
        if command.actions:
            for step in range(command.steps):
                run.step(command.actions[step % len(command.actions)])
        elif command.episodes:
            run.advance(episodes=command.episodes)
        else:
            run.advance(steps=command.steps)
    return run
