import gc
import weakref

from page_driver import PageDriver

from gridq.session import solutions
from qcore import job


def test_repeated_gamma_changes_cancel_earlier_solves(monkeypatch):
    driver = PageDriver("/".join(["S" + "." * 99, *["." * 100] * 98, "." * 99 + "G"]), gamma=0.3)
    solve, started, finished = solutions.solving_for, [], []

    def record_solve(target):
        started.append(target.gamma)
        solution = yield from solve(target)
        finished.append(target.gamma)
        return solution

    monkeypatch.setattr(solutions, "solving_for", record_solve)
    for percent in range(31, 91):
        driver.page.handle_event("gamma", percent / 100)
        driver.page.run_slice(0.03, deadline=job.clock.now())  # time for one slice of a solve
    driver.wait_idle()
    assert (len(started), finished) == (60, [0.9])


def test_sessions_share_a_solution_and_the_last_one_releases_it():
    first, second, other = PageDriver("book"), PageDriver("book"), PageDriver("book", gamma=0.5)
    shared = weakref.ref(first.session.evaluator.solution)
    assert second.session.evaluator.solution is shared()
    assert second.session.evaluator.best is first.session.evaluator.best
    assert second.send_control("tab", "compare").page.sessions["A"].evaluator.solution is shared()
    assert other.session.evaluator.solution.gamma == 0.5
    del first, second
    gc.collect()
    assert shared() is None
