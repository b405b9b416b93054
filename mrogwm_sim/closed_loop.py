"""One episode in simulated time, run by the same classes as the ROS nodes."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from mrogwm_core.control.controller import Controller, State, Status
from mrogwm_core.control.goals import Goal
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.settings import ControlSettings
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.planning.learned.proposals import DiffusionProposals
from mrogwm_core.planning.observer import Observer
from mrogwm_core.planning.own_costs import load_cost
from mrogwm_core.planning.planner import Plan, Planner
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_core.planning.stalls import GaveUp
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S
from mrogwm_sim.capture import numbered
from mrogwm_sim.episodes import Episode
from mrogwm_sim.evaluation.baseline import GetBehindAndPush
from mrogwm_sim.sensors import POSE_LAG_S, jittered
from mrogwm_sim.tracking import SimulatedTracking
from mrogwm_sim.world import World

Watcher = Callable[[int, World, Status, Plan], None]  # called each control period, with its number
Sighting = tuple[float, dict[str, Pose]]  # poses, and when they were true
_OFF_TABLE_M = -0.05


@dataclass
class Outcome:
    objects: list[str]
    pushed: list[str]
    initial_distance: float
    final_distance: float  # at the first success, or else at the end
    success: bool = False
    settled: bool = False
    time_s: float | None = None  # of the first success
    reason: str = ""
    replans_s: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Loop:
    """The system under test."""

    model: str = "contact"
    planner: PlannerSettings | None = PlannerSettings()  # None for the model-free baseline
    rules: Rules = Rules()
    workspace: Workspace = Workspace()
    poses: str = "true"  # or tracked, or field: noisy and late
    budget_s: float | None = None  # in place of the planner's own, so that runs repeat exactly

    def check(self) -> None:
        """Refuses bad weights and cost terms."""
        load_network(self.model)
        if self.planner and self.planner.search().proposals == "diffusion":
            DiffusionProposals(self.planner.proposal_weights)
        for reference in self.planner.costs if self.planner else ():
            load_cost(reference)

    def run(self, episode: Episode, scene: Scene, watch: Watcher | None = None) -> Outcome:
        run, judge = Run(self, episode, scene), _Judge(episode, self.rules)
        _ask(run.controller, episode)
        while True:
            if fallen := judge.watch(run.now_s, run.world):
                run.controller.halt(State.FAILED, f"{fallen} left the table")
            status = run.decide()
            if status.state != State.PUSHING:
                judge.outcome.replans_s = run.replans_s
                return judge.verdict(status)
            if watch and run.plan:
                watch(run.tick, run.world, status, run.plan)
            run.step()


class Run:
    """The world, the planner and the controller, one control period at a time."""

    def __init__(self, loop: Loop, episode: Episode, scene: Scene) -> None:
        self._loop, self._observer = loop, Observer()
        self._settings = loop.planner or PlannerSettings()
        self.world = episode.layout.world(episode.p_base_tip)
        self._planner = self._make_planner(scene, episode.seed)
        self._sense = self._make_sense(self.world, scene, episode.seed)
        limits = ControlSettings(goal_timeout_s=episode.part_limit_s)
        self.controller = Controller(limits, loop.workspace, loop.rules)
        self.controller.observe_scene(scene)
        self.tick, self._due_s = 0, 0.0
        self.plan: Plan | None = None
        self.replans_s: list[float] = []
        self._T_base_target: Pose | None = None
        self._observe()

    @property
    def now_s(self) -> float:
        return self.tick * CONTROL_PERIOD_S

    def decide(self) -> Status:
        now_s, status = self.now_s, self.controller.status(self.now_s)
        if status.state != State.PUSHING:
            self._due_s = now_s
        elif status.goal and now_s > self._due_s - 1e-6:
            self._due_s, started_s = self._due_s + 1 / self._settings.rate_hz, time.perf_counter()
            try:
                seen = self._observer.at(now_s, self._planner.names)
                budget_s = self._loop.budget_s or self._settings.budget_s
                self.plan = self._planner.plan(seen, status.goal, budget_s)
                self.controller.accept_path(now_s, self.plan.path)  # it is due in 0.25 s
            except (GaveUp, InputError) as error:
                self.controller.halt(State.FAILED, str(error))
            self.replans_s.append(time.perf_counter() - started_s)
        self._T_base_target = self.controller.tick(now_s)
        return self.controller.status(now_s)

    def step(self) -> None:
        if self._T_base_target is not None:
            self._observer.observe_target(self.now_s, self._T_base_target)
        self.world.step(self._T_base_target)
        self.tick += 1
        self._observe()

    def _observe(self) -> None:
        self._observer.tool.add(self.now_s, T_base_tool := self.world.T_base_tool())
        self.controller.observe_arm(self.now_s, T_base_tool)
        seen_s, poses = self._sense(self.now_s)
        for name, T_base_object in poses.items():
            self._observer.objects[name].add(seen_s, T_base_object)
            self.controller.observe_object(seen_s, name, T_base_object)

    def _make_planner(self, scene: Scene, seed: int) -> Planner | GetBehindAndPush:
        if self._loop.planner is None:
            return GetBehindAndPush(scene, self._loop.workspace)
        return Planner(
            load_network(self._loop.model),
            scene,
            self._loop.workspace,
            self._loop.planner,
            seed,
            self._loop.rules,
        )

    def _make_sense(self, world: World, scene: Scene, seed: int) -> Callable[[float], Sighting]:
        if self._loop.poses == "tracked":
            tracking = SimulatedTracking(world, scene, load_network(self._loop.model), seed)
            return lambda now_s: (now_s, tracking.step())
        noisy, rng = self._loop.poses == "field", np.random.default_rng([seed, 1])
        delayed: deque[Sighting] = deque(maxlen=1 + noisy * round(POSE_LAG_S / CONTROL_PERIOD_S))

        def sense(now_s: float) -> Sighting:
            poses = jittered(world.T_base_objects(), rng) if noisy else world.T_base_objects()
            delayed.append((now_s, dict(zip(numbered(len(poses)), poses, strict=True))))
            return delayed[0]

        return sense


def _ask(controller: Controller, episode: Episode) -> None:
    """As the topics and services do."""
    if episode.goal.task == "arrange":
        controller.arrange(0.0, episode.wishes)
    elif episode.goal.task == "clear":
        controller.clear(0.0)
    else:
        controller.set_goal(0.0, episode.goal)


class _Judge:
    """Goes by the true poses."""

    def __init__(self, episode: Episode, rules: Rules) -> None:
        names, goal = [shape.name for shape in episode.layout.shapes], episode.goal
        self._names = dict(zip(numbered(len(names)), names, strict=True))
        if goal.task == "clear":
            cleared = [aim.name for aim in goal.aims if aim.name not in rules.leave]
            goal = Goal.clear(cleared, rules.middle_half_width_m)
        self._goal = goal
        self._poses = dict(zip(self._names, episode.layout.T_base_objects, strict=True))
        pushed, distance_m = [self._names[a.name] for a in goal.aims], goal.distance_m(self._poses)
        self.outcome = Outcome(names, pushed, distance_m, distance_m)

    def watch(self, now_s: float, world: World) -> str | None:
        """Names an object that has left the table."""
        outcome = self.outcome
        self._poses = poses = dict(zip(self._names, world.T_base_objects(), strict=True))
        if not outcome.success:
            outcome.final_distance = self._goal.distance_m(poses)
            if self._goal.aims and self._goal.holds(poses):
                outcome.success, outcome.time_s = True, now_s
        for name, T_base_object in poses.items():
            if T_base_object[2, 3] < _OFF_TABLE_M:
                outcome.success, outcome.time_s = False, None
                return self._names[name]
        return None

    def verdict(self, status: Status) -> Outcome:
        believed = status.state == State.SUCCEEDED
        self.outcome.settled = believed and self._goal.holds(self._poses)
        mistaken = believed and not self.outcome.settled
        self.outcome.reason = "it took the goal for reached" if mistaken else status.reason
        return self.outcome
