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
from mrogwm_core.planning.observer import Observer
from mrogwm_core.planning.own_costs import load_cost
from mrogwm_core.planning.planner import Plan, Planner
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_core.planning.stalls import GaveUp
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S, PLAN_BUDGET_S, REPLAN_PERIOD_S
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
    budget_s: float = PLAN_BUDGET_S

    def check(self) -> None:
        """Refuses bad weights and cost terms."""
        load_network(self.model)
        for reference in self.planner.costs if self.planner else ():
            load_cost(reference)

    def run(self, episode: Episode, scene: Scene, watch: Watcher | None = None) -> Outcome:
        world, observer = episode.layout.world(episode.p_base_tip), Observer()
        planner, sense = self._planner(scene, episode.seed), self._sense(world, scene, episode.seed)
        limits = ControlSettings(goal_timeout_s=episode.part_limit_s)
        controller = Controller(limits, self.workspace, self.rules)
        controller.observe_scene(scene)
        judge, tick = _Judge(episode, self.rules), 0
        while True:
            now_s = tick * CONTROL_PERIOD_S
            observer.tool.add(now_s, T_base_tool := world.T_base_tool())
            controller.observe_arm(now_s, T_base_tool)
            seen_s, poses = sense(now_s)
            for name, T_base_object in poses.items():
                observer.objects[name].add(seen_s, T_base_object)
                controller.observe_object(seen_s, name, T_base_object)
            if tick == 0:
                _ask(controller, episode)
            if fallen := judge.watch(now_s, world):
                controller.halt(State.FAILED, f"{fallen} left the table")
            status = controller.status(now_s)
            due = tick % round(REPLAN_PERIOD_S / CONTROL_PERIOD_S) == 0
            if due and status.state == State.PUSHING and status.goal:
                started_s = time.perf_counter()
                try:
                    seen = observer.at(now_s, planner.names)
                    plan = planner.plan(seen, status.goal, self.budget_s)
                    controller.accept_path(now_s, plan.path)  # its first point is due in 0.25 s
                except (GaveUp, InputError) as error:
                    controller.halt(State.FAILED, str(error))
                judge.outcome.replans_s.append(time.perf_counter() - started_s)
            T_base_target, status = controller.tick(now_s), controller.status(now_s)
            if status.state != State.PUSHING or T_base_target is None:
                return judge.verdict(status)
            if watch:
                watch(tick, world, status, plan)
            observer.observe_target(now_s, T_base_target)
            world.step(T_base_target)
            tick += 1

    def _planner(self, scene: Scene, seed: int) -> Planner | GetBehindAndPush:
        if self.planner is None:
            return GetBehindAndPush(scene, self.workspace)
        return Planner(
            load_network(self.model), scene, self.workspace, self.planner, seed, self.rules
        )

    def _sense(self, world: World, scene: Scene, seed: int) -> Callable[[float], Sighting]:
        if self.poses == "tracked":
            tracking = SimulatedTracking(world, scene, load_network(self.model), seed)
            return lambda now_s: (now_s, tracking.step())
        noisy, rng = self.poses == "field", np.random.default_rng([seed, 1])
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
