from tab import wait_until

from gridq.cli import main
from qcore import Run, load_world


def test_a_recorded_run_opens_at_its_step_and_plays_up_to_it(new_tab, tmp_path):
    assert main(["export", str(tmp_path / "run.html"), "book", "--step", "40", "--show", "visits"]) == 0
    tab = new_tab(offline=True).open_url((tmp_path / "run.html").as_uri())
    run = Run(load_world("book"))
    run.advance(40)
    assert tab.steps == 40
    wait_until(lambda: tab.get_labels().get((2, 0)) == str(run.visits[2, 0].sum()))
    tab.click_button("Play")
    wait_until(lambda: tab.steps < 40)
