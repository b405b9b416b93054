"""One episode in simulated time, run by the same classes as the ROS nodes."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from mrogwm_core.control.controller import Controller, State, Status
from mrogwm_core.control.settings import ControlSettings
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.weights import Network
from mrogwm_core.planning.observer import Observer
from mrogwm_core.planning.planner import Plan, Planner
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S, PLAN_BUDGET_S, REPLAN_PERIOD_S
from mrogwm_sim.benchmark import TIME_LIMIT_S, Episode
from mrogwm_sim.tracking import SimulatedTracking
from mrogwm_sim.world import World

Watcher = Callable[[int, World, Status, Plan], None]  # called each control period, with its number
_OFF_TABLE_M = -0.05


@dataclass
class Outcome:
    objects: list[str]
    pushed: str
    initial_distance: float
    final_distance: float  # at the first success, or else at the end
    success: bool = False
    settled: bool = False
    time_s: float | None = None  # of the first success
    reason: str = ""
    replans_s: list[float] = field(default_factory=list)


def run_episode(
    episode: Episode,
    scene: Scene,
    network: Network,
    settings: PlannerSettings,
    watch: Watcher | None = None,
    tracked: bool = False,
) -> Outcome:
    world = episode.layout.world(episode.p_base_tip)
    goal = episode.goal
    workspace = Workspace()
    planner = Planner(network, scene, workspace, settings, episode.seed)
    observer = Observer()
    controller = Controller(ControlSettings(goal_timeout_s=TIME_LIMIT_S), workspace)
    controller.observe_scene(planner.names, scene.table_top_m)
    tracking = SimulatedTracking(world, scene, network, episode.seed) if tracked else None
    names = [shape.name for shape in world.shapes]
    distance_m = float(goal.distance_m(episode.layout.T_base_objects[episode.goal_index]))
    outcome = Outcome(names, names[episode.goal_index], distance_m, distance_m)
    for tick in range(round(TIME_LIMIT_S / CONTROL_PERIOD_S) + 1):
        now_s, T_base_objects = tick * CONTROL_PERIOD_S, world.T_base_objects()
        observer.tool.add(now_s, T_base_tool := world.T_base_tool())
        controller.observe_arm(now_s, T_base_tool)
        given = (
            tracking.step() if tracking else dict(zip(planner.names, T_base_objects, strict=True))
        )
        for name, T_base_object in given.items():
            observer.objects[name].add(now_s, T_base_object)
            controller.observe_object(now_s, name, T_base_object)
        if tick == 0:
            controller.set_goal(now_s, goal)
        if not outcome.success:
            outcome.final_distance = float(goal.distance_m(T_base_objects[episode.goal_index]))
            if outcome.final_distance < goal.tolerance_m:
                outcome.success, outcome.time_s = True, now_s
        if T_base_objects[:, 2, 3].min() < _OFF_TABLE_M:
            outcome.success, outcome.time_s = False, None
            controller.halt(
                State.FAILED, f"{names[np.argmin(T_base_objects[:, 2, 3])]} left the table"
            )
        if tick % round(REPLAN_PERIOD_S / CONTROL_PERIOD_S) == 0:
            started_s = time.perf_counter()
            plan = planner.plan(observer.at(now_s, planner.names), goal, PLAN_BUDGET_S)
            outcome.replans_s.append(time.perf_counter() - started_s)
            controller.accept_path(now_s, plan.path)  # its first point is due 0.25 s from now
        T_base_target, status = controller.tick(now_s), controller.status(now_s)
        if watch:
            watch(tick, world, status, plan)
        if status.state != State.PUSHING or T_base_target is None:
            break
        observer.observe_target(now_s, T_base_target)
        world.step(T_base_target)
    outcome.settled, outcome.reason = status.state == State.SUCCEEDED, status.reason
    return outcome
