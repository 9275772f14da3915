"""`Learner`: the mutable state that the learning loop reads and writes."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from qcore.algorithms import ALGORITHMS, Algorithm, PolicyKind, get_algorithm, get_kernel
from qcore.env.dynamics import (
    Dynamics,
    FloatArray,
    get_action_mask,
    get_dynamics,
    sample_start,
)
from qcore.env.limits import MAX_PICKUPS
from qcore.env.world import Action, World
from qcore.exact.named_policies import (
    build_named_policy,
    check_policy,
    find_optimal_policy,
    is_optimal_policy_cached,
)
from qcore.formats.transition_text import Transition
from qcore.job import Job, finish, is_cooperative
from qcore.kernels.jit import InterpretedKernel, Kernel, to_memoryviews
from qcore.kernels.slots import ArgumentCache
from qcore.learning.agent import NO_ACTION, Agent, NoMemory, StateMapping, Step, UpdateTerms
from qcore.learning.loop import TRAIL_LENGTH, EpisodeLog, LoopResult, Rule, RunCounters, make_loop
from qcore.learning.policy import DRIVEN, OBSERVED, compute_softmax
from qcore.run.custom_rule import CustomRule, make_custom_kernel
from qcore.run.snapshot import Snapshot, StepRecord, compute_q, copy_agent, is_mutable_array
from qcore.run.state_mapping import build_state_mapping
from qcore.settings import Settings
from qcore.validation import UNBOUNDED, InputError

NO_STEP = 2**32 - 1  # an empty entry of the trail
MAX_BLOCKING_STATES = 150  # the optimal policy of a world this small is solved within one time slice
STEP_CHANGES = "move", "observe"  # the changes that state the next step's action, or its whole transition


class Learner:
    def __init__(
        self, world: World, settings: Settings, keep_episodes: int, rule: CustomRule | None = None
    ) -> None:
        """`keep_episodes` is the largest number of episodes that the log records."""
        validate_compatibility(world, settings)
        self.rule = rule
        self.world, self.dynamics, self.keep_episodes = world, get_dynamics(world), keep_episodes
        self._last_arguments = ArgumentCache()
        self.unsolved_gamma: float | None = (
            None  # if set, `agent.policy` has zero rows until `iter_solve_policy`
        )
        self._solve_job: tuple[object, Job[FloatArray]] | None = None  # with its (world, gamma)
        q = _make_q_table(self.dynamics, settings.q0)
        v, visits = np.full(len(q), settings.q0), np.zeros(q.shape, np.int64)
        unused, rng = np.zeros((0, world.moves)), _make_rng(settings.seed)
        action_counts = self.dynamics.action_counts
        self.agent = Agent(q, v, unused, unused, visits, action_counts, settings, NoMemory(), rng)
        self.log = EpisodeLog(np.zeros(0), np.zeros(0, np.int64), np.full(TRAIL_LENGTH, NO_STEP, np.uint32))
        self._resize_log(min(keep_episodes, 1024))
        self._reset_counters()

    def reset_with_seed(self, seed: int) -> None:
        """Reset to a new learner with `seed`, reusing the arrays, which are slow to pack for a kernel."""
        agent, settings = self.agent, self.agent.settings._replace(seed=seed)
        agent.q[:] = _make_q_table(self.dynamics, settings.q0)
        agent.v[:], agent.visits[:], self.log.trail[:] = settings.q0, 0, NO_STEP
        agent.rng.bit_generator.state = _make_rng(seed).bit_generator.state
        self.agent = agent._replace(settings=settings, preferences=agent.preferences[:0])
        self._reset_counters()

    def _reset_counters(self) -> None:
        self._init_memory()
        settings, state = self.agent.settings, int(sample_start(self.dynamics, self.agent.rng))
        self.now = RunCounters(state, settings.alpha, settings.epsilon)
        self.last: StepRecord | None = None
        self.start_step = 0  # the step at which the current algorithm started
        self.has_prior_values = False  # some values came from a planner or from an assigned table
        self._before_erasures: tuple[Snapshot, ...] = ()  # before the latest edits that erased a pick-up
        self._overrode = NO_ACTION
        self._observed: Transition | None = None  # the next step's, if it is stated instead of sampled
        self._q: FloatArray | None = None

    @property
    def algorithm(self) -> Algorithm:
        return ALGORITHMS[self.agent.settings.algorithm]

    @property
    def q(self) -> FloatArray:
        """Q as [state, action], cached until the next step or change."""
        if self._q is None:
            self._q = compute_q(self.agent, self.dynamics)
        return self._q

    @property
    def kernel(self) -> Kernel:
        name = self.agent.settings.algorithm
        if self.rule and self.rule.algorithm == name:
            return make_custom_kernel(self.rule, self.world.moves)
        return get_kernel(name, self.world.moves)

    @property
    def needs_next_action(self) -> bool:
        """Whether the next update reads `Step.next_action`."""
        spec, now = self.algorithm, self.now
        return spec.preselects_action and spec.behavior.prepare_step(self.agent, now.steps, now.alpha)

    def get_arguments(self, last_step: int = 0, last_episode: int = 0) -> tuple[Any, ...]:
        return self.dynamics, self.agent, self.log, self.now, last_step, last_episode

    def run_steps(self, last_step: int, last_episode: int) -> None:
        """Take at least one step, stopping at `last_step`, at `last_episode`, or when the log is full."""
        if self.unsolved_gamma is not None:
            finish(self.iter_solve_policy())
        if len(self.log.returns) < self.keep_episodes:
            if self.now.episodes == len(self.log.returns):
                self._resize_log(min(self.keep_episodes, 2 * self.now.episodes))
            last_episode = min(last_episode, len(self.log.returns))
        self._q, arguments = None, self.get_arguments(last_step, last_episode)
        if observed := self._observed:
            self._observed = None
            now, (step, selection, outcome, terms) = self._run_observed_step(observed)
        else:
            now, (step, selection, outcome, terms) = self.kernel(*arguments, last=self._last_arguments)
        step, terms = Step._make(step), UpdateTerms._make(terms)
        details = self.agent.memory.read_details(step, terms)
        overrode = self._overrode if selection == DRIVEN else NO_ACTION
        record = StepRecord(step, selection, outcome, terms, self.agent.settings, details, overrode)
        self.now, self.last = RunCounters._make(now), record

    def _run_observed_step(self, observed: Transition) -> LoopResult:
        """Interpret one step of the ordinary loop, on dynamics whose only outcome is `observed`."""
        spec, encode_state = self.algorithm, self.world.state_space.encode_state
        state, action = encode_state(observed.state, observed.layer or 0), Action(observed.action).__index__()
        next_state = encode_state(observed.next_state or observed.state, observed.next_layer or 0)
        next_action = Action(observed.next_action).__index__() if observed.next_action else NO_ACTION
        outcome: dict[str, Any] = {
            "reward": observed.reward,
            "next_state": next_state,
            "terminated": observed.terminated,
        }
        shape = *self.agent.q.shape, 1
        tables: dict[str, Any] = {name: np.broadcast_to(value, shape) for name, value in outcome.items()}
        max_steps = UNBOUNDED if self.dynamics.action_counts[next_state] else 0  # it cannot go on from there
        dynamics = self.dynamics._replace(
            **tables, probability=np.ones(1), is_noisy=False, max_steps=max_steps
        )

        if state != self.now.state:
            self.agent.memory.cut_trajectory()
        # Dyna's planning, for example, draws from this generator, so that the run's own is untouched.
        agent = self.agent._replace(rng=_make_rng([self.agent.settings.seed, self.now.steps]))
        rule = (
            self.rule.apply_rule if self.rule and self.rule.algorithm == spec.name else cast(Rule, spec.rule)
        )

        def apply_rule(agent: Agent, step: Step) -> UpdateTerms:
            return rule(agent, step._replace(next_action=next_action))

        loop = make_loop(apply_rule, self.world.moves, False, spec.counts_updates, spec.behavior)
        agent = agent if isinstance(self.kernel, InterpretedKernel) else to_memoryviews(agent)
        now = self.now._replace(state=state, action=action, selection=OBSERVED)
        counters, (step, _, _, terms) = loop(
            to_memoryviews(dynamics), agent, to_memoryviews(self.log), now, 0, 0
        )
        self.log.trail[:] = NO_STEP  # it can hold only outcomes of the world
        return counters, (Step._make(step)._replace(next_action=next_action), OBSERVED, 0, terms)

    def validate_not_halted(self) -> None:
        """Raise InputError if a typed rule has given a result that is not finite, and is unchanged since."""
        if not self.algorithm.derive_q and (reason := self.agent.memory.describe_divergence()):
            raise InputError(reason)

    def _resize_log(self, capacity: int) -> None:
        """Grow the per-episode arrays of the log to `capacity` entries."""
        for name in "returns", "lengths", "final_states", "terminations":
            old = getattr(self.log, name)
            new = np.zeros(capacity, old.dtype)  # unlike `np.append`, this leaves unused pages untouched
            new[: len(old)], self.log = old, self.log._replace(**{name: new})

    def get_trail(self, count: int) -> list[tuple[int, int]]:
        """Return (state, landing state) for each of the last `count` steps at most, oldest first."""
        trail, landing, moves = self.log.trail.data, self.dynamics.landing, self.world.moves
        steps = range(self.now.steps - min(count, TRAIL_LENGTH), self.now.steps)
        entries = [entry for step in steps if (entry := trail[step % TRAIL_LENGTH]) != NO_STEP]
        indices = [(*divmod(entry // moves, moves), entry % moves) for entry in entries]
        return [(index[0], landing.item(index)) for index in indices]

    def apply_change(self, name: str, value: Any) -> None:
        """Apply a validated `value`. `name` is a setting, `world`, `q`, or one of `STEP_CHANGES`."""
        if name == "world":
            self._set_world(value)
        elif name == "observe":
            self._observed = value
        elif name == "move":
            self._observed = None
            self._overrode = NO_ACTION if value == self.now.action else self.now.action
            self.now = self.now._replace(action=value, selection=DRIVEN)
        elif name == "q":
            np.copyto(self.agent.q, np.array(value, float), where=get_action_mask(self.dynamics))
            self.has_prior_values = True
            self._restart_algorithm()
        elif name == "algorithm" or name in self.agent.memory.reset_settings:
            self._sync_values()
            self._set_setting(name, value)
            self._restart_algorithm()
        else:
            self._set_setting(name, value)
            if name in ("policy", "gamma") and self.algorithm.has_fixed_policy:
                self.agent = self.agent._replace(policy=self._build_policy())
            if name in self.agent.memory.reload_settings:
                self._init_memory()
        self._q = None

    def _set_setting(self, name: str, value: Any) -> None:
        self.agent = self.agent._replace(settings=self.agent.settings._replace(**{name: value}))
        if name in ("alpha", "epsilon"):  # any decay restarts from this value
            self.now = self.now._replace(**{name: value})
        elif name == "seed":
            self.agent = self.agent._replace(rng=_make_rng(value))

    def _sync_values(self) -> None:
        """Write the current values to both Q and V, before a change of algorithm.

        An algorithm that has taken no step leaves them as they were, so switching through it loses nothing.
        """
        agent, algorithm = self.agent, self.algorithm
        if algorithm.derive_q and agent.memory.describe_divergence():
            agent.q[:] = _make_q_table(self.dynamics, agent.settings.q0)
        elif self.now.steps > self.start_step and algorithm.has_q:
            agent.q[:] = self.q
            self.has_prior_values |= not algorithm.has_agent
        elif self.now.steps > self.start_step:
            agent.q[:] += (agent.v - agent.q.max(axis=1))[:, None]
        if not algorithm.has_v:
            agent.v[:] = agent.q.max(axis=1)

    def _restart_algorithm(self) -> None:
        self._init_memory()
        self.now, self.start_step = self.now._replace(action=NO_ACTION), self.now.steps
        if not self.algorithm.has_agent:
            self.log.trail[:] = NO_STEP

    def _init_memory(self) -> None:
        """Give the agent the initial policy and memory of its algorithm."""
        agent, policy, self.unsolved_gamma = self.agent, self.algorithm.policy, None
        if policy == PolicyKind.LEARNED:
            preferences = agent.preferences if len(agent.preferences) else _make_q_table(self.dynamics, 0.0)
            agent = agent._replace(preferences=preferences, policy=compute_softmax(preferences))
        elif policy != PolicyKind.GREEDY:
            agent = agent._replace(policy=self._build_policy())
        self.agent = agent._replace(memory=self.algorithm.memory.create_initial(agent, self.world))

    def _build_policy(self) -> FloatArray:
        """Return the named policy, or zeros if solving for it would block a page."""
        name, gamma, state_count = (
            self.agent.settings.policy,
            self.agent.settings.gamma,
            self.world.state_space.state_count,
        )
        may_block = name == "optimal" and is_cooperative.get() and state_count > MAX_BLOCKING_STATES
        if may_block and not is_optimal_policy_cached(self.world, gamma):
            self.unsolved_gamma = gamma
            return np.zeros((state_count, self.world.moves))
        self.unsolved_gamma = None
        return build_named_policy(self.world, name, gamma).copy()

    def iter_prepare_change(self, name: str) -> Job[None]:
        """Solve for the policy, unless applying the change `name` would not read it."""
        if name == "move" or not self.algorithm.has_fixed_policy:
            yield from self.iter_solve_policy()

    def iter_solve_policy(self) -> Job[None]:
        """Fill the zero rows of `agent.policy`. A job that is abandoned leaves its progress to the next."""
        while (gamma := self.unsolved_gamma) is not None:
            if not self._solve_job or self._solve_job[0] != (self.world, gamma):
                self._solve_job = (self.world, gamma), find_optimal_policy(self.world, gamma)
            key_and_job, self._solve_job = self._solve_job, None  # an exception leaves no finished job behind
            try:
                next(key_and_job[1])
            except StopIteration as stop:
                policy, self.unsolved_gamma = self.agent.policy, None
                self.agent = self.agent._replace(
                    policy=np.where(policy.any(axis=1)[:, None], policy, stop.value)
                )
            else:
                self._solve_job = key_and_job
                yield

    def _set_world(self, world: World) -> None:
        """Switch to `world`, keeping the values of the states and actions that still exist."""
        if not self.algorithm.has_fixed_policy:  # policy iteration keeps rows of its policy
            finish(self.iter_solve_policy())
        saved = self._swap_erased_layers(world)
        new, mapping = get_dynamics(world), build_state_mapping(self.world, world, self.now.state, saved)
        self.world, self.dynamics, self.last = world, new, None
        self.agent = self._remap_agent(self.agent, mapping)
        if saved:
            self._restore_layers(saved, mapping)
        state, action = int(mapping.new_state[self.now.state]), self.now.action
        if state < 0 or not new.action_counts[state]:
            state, action = int(sample_start(new, self.agent.rng)), NO_ACTION
        elif not (0 <= action < world.moves and mapping.kept[state, action]):
            action = NO_ACTION
        self.now = self.now._replace(state=state, action=action)
        self.log.trail[:] = NO_STEP

    def _swap_erased_layers(self, world: World) -> Snapshot | None:
        """Save the layers that `world` erases, or return the snapshot with those that it brings back."""
        snapshots = self._before_erasures
        if set(self.world.pickups) - set(world.pickups):
            self._before_erasures = (
                replace(self.take_snapshot(), before_erasures=()),
                *snapshots[: MAX_PICKUPS - 1],
            )
        elif world.pickups != self.world.pickups:
            return next((each for each in snapshots if each.world.pickups == world.pickups), None)
        return None

    def _restore_layers(self, saved: Snapshot, mapping: StateMapping) -> None:
        """Copy the tables' rows from `saved` to the states that `mapping` does not reach."""
        if saved.settings.algorithm == self.agent.settings.algorithm:
            old_mapping = build_state_mapping(saved.world, self.world, saved.now.state)
            new, old = self.agent, self._remap_agent(saved.agent._replace(rng=self.agent.rng), old_mapping)
            tables = list(zip(new[:5], old[:5], strict=True))  # q, v, policy, preferences and visits
            names = {"q", "update_counts"}.intersection(new.memory._fields)
            tables += [(getattr(new.memory, name), getattr(old.memory, name)) for name in names]
            is_restored = ~np.isin(np.arange(len(new.q)), mapping.new_state)
            for table, old_table in tables:
                if len(table) == len(old_table) >= len(new.q):  # double Q-learning has two rows for a state
                    rows = is_restored.repeat(len(table) // len(new.q))
                    table[rows] = old_table[rows]

    def _remap_agent(self, old: Agent, mapping: StateMapping) -> Agent:
        kept, q0 = mapping.kept, self.agent.settings.q0
        q = mapping.remap_table(old.q, _make_q_table(self.dynamics, q0), kept)
        v = mapping.remap_table(old.v[:, None], np.full((len(q), 1), q0), kept[:, :1]).ravel()
        visits = mapping.remap_table(old.visits, np.zeros(q.shape, np.int64), kept)
        policy = preferences = np.zeros((0, self.world.moves))
        if len(old.preferences):
            preferences = mapping.remap_table(old.preferences, _make_q_table(self.dynamics, 0.0), kept)
        if self.algorithm.policy == PolicyKind.LEARNED:
            policy = compute_softmax(preferences)
        elif self.algorithm.policy != PolicyKind.GREEDY:
            policy = self._build_policy()
        if self.algorithm.policy == PolicyKind.IMPROVED and mapping.old_world.moves == self.world.moves:
            policy = mapping.remap_table(old.policy, policy, kept[:, :1])
        action_counts = self.dynamics.action_counts
        new = Agent(q, v, policy, preferences, visits, action_counts, old.settings, None, old.rng)
        return new._replace(memory=old.memory.remap_states(new, mapping))

    def take_snapshot(self) -> Snapshot:
        tables = copy_agent(self.agent), self.log.trail.copy(), self.agent.rng.bit_generator.state
        return Snapshot(
            self.world,
            self.now,
            *tables,
            self.last,
            self.start_step,
            self.has_prior_values,
            self.unsolved_gamma,
            self._before_erasures,
        )

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        self.world, self.dynamics = snapshot.world, get_dynamics(snapshot.world)
        self.now, self.last, self.log.trail[:] = snapshot.now, snapshot.last, snapshot.trail
        self.start_step, self.has_prior_values, self._q = snapshot.start_step, snapshot.has_prior_values, None
        self.agent.rng.bit_generator.state, self._observed = snapshot.random_state, None
        self.agent = copy_agent(snapshot.agent)._replace(rng=self.agent.rng)
        self.unsolved_gamma, self._before_erasures = snapshot.unsolved_gamma, snapshot.before_erasures

    @property
    def snapshot_bytes(self) -> int:
        return sum(array.nbytes for array in (*self.agent, *self.agent.memory) if is_mutable_array(array))


def validate_compatibility(world: World, settings: Settings) -> None:
    """Raise InputError if `settings`, each valid alone, cannot run in `world`."""
    if get_algorithm(settings.algorithm).uses("policy"):
        check_policy(world, settings.policy)


def _make_rng(seed: int | list[int]) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(seed))  # numpy's fastest bit generator


def _make_q_table(dynamics: Dynamics, q0: float) -> FloatArray:
    # Rows of unoccupiable states stay finite, because a stale model may still lead to them.
    return np.where(get_action_mask(dynamics) | (dynamics.action_counts == 0)[:, None], q0, -np.inf)
