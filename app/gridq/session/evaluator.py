"""Computes the exact solution and the verdict on the learner in time slices."""

from gridq.session.solutions import find_best, find_solution
from qcore import Run
from qcore.best import OptimalMetrics
from qcore.exact import Solution
from qcore.job import Job, run_until
from qcore.verdict import Target, Verdict, evidence, judging_run, target_of


class Evaluator:
    """A new target cancels the job for the previous one, so that slider drags queue no work."""

    def __init__(self) -> None:
        self.target: Target | None = None
        self.solution: Solution | None = None
        self.best: OptimalMetrics | None = None  # metrics of the optimal policy, or of the fixed policy
        self.best_soft: OptimalMetrics | None = None  # of the best ε-soft policy, if on-policy
        self.verdict: Verdict | None = None
        self._evidence: object = None
        self._job: Job[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def sync_target(self, run: Run) -> None:
        """Discard the results and start solving if the target of `run` has changed."""
        if (target := target_of(run)) != self.target:
            self.solution = self.best = self.best_soft = self.verdict = self._evidence = None
            self.target, self._job = target, self._solve_target(target)

    def set_solution(self, solution: Solution) -> None:
        """Show `solution` until the next call of `run_slice` replaces it."""
        self.solution = solution

    def run_slice(self, run: Run, deadline: float, *, is_running: bool, force_verdict: bool) -> None:
        """Work until `deadline`. While `is_running`, the verdict is renewed only on `force_verdict`."""
        self.sync_target(run)
        is_due = force_verdict or not (is_running and self.verdict)
        while self._job or (is_due and self._start_evaluation(run, is_running)):
            assert self._job
            if not run_until(self._job, deadline):
                return
            self._job = None

    def _solve_target(self, target: Target) -> Job[None]:
        best = self.solution = yield from find_solution(target)
        if target.epsilon:
            self.best_soft = yield from find_best(best)
            best = yield from find_solution(Target(target.world, target.gamma))
        self.best = yield from find_best(best)

    def _start_evaluation(self, run: Run, is_running: bool) -> bool:
        if not self.solution or (current_evidence := evidence(run)) == self._evidence:
            return False
        self._evidence, self._job = current_evidence, self._store_verdict(judging_run(self.solution, run))
        if not is_running:
            self.verdict = None  # it applied to an earlier policy
        return True

    def _store_verdict(self, job: Job[Verdict]) -> Job[None]:
        self.verdict = yield from job
