"""The only thing that commands the arm. It owns the goal, and stops for any doubt."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from mrogwm_core.control.admission import admit, require_known, require_start
from mrogwm_core.control.goals import Goal, Place, Wish
from mrogwm_core.control.paths import TimedPath, Timetable, eased, follow, slowed
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.settings import ControlSettings
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Point, Pose, make_pose, transform
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S

_SETTLE_TICKS = round(1.0 / CONTROL_PERIOD_S)
REPEAT_S = 3.0
_FIRST_PLAN_S = 3.0
_NUDGE_M = 0.015  # of an object that is to be left; less may be noise
_STILL_M = 1e-5  # of the target, in one period


class State(StrEnum):
    WAITING = "waiting"
    SCANNING = "scanning"
    IDLE = "idle"
    PUSHING = "pushing"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Status:
    state: State
    reason: str = ""
    goal: Goal | None = None
    distance_m: float | None = None

    def __str__(self) -> str:
        distance = ""
        if self.goal and len(self.goal.aims) == 1:
            distance = f"{self.goal.aims[0].name} is {self.distance_m:.3f} m from its goal"
        elif self.goal:
            distance = f"the objects are {self.distance_m:.3f} m from their goals, in all"
        details = "; ".join(filter(None, [self.reason, distance]))
        return f"{self.state}: {details}" if details else str(self.state)


@dataclass
class _Motion:
    """A goal in progress."""

    goal: Goal
    workspace: Workspace
    p_base_left: dict[str, Point]  # of the objects that are to be left
    started_s: float
    T_base_target: Pose | None = None
    paths: Timetable = field(default_factory=Timetable)
    path: TimedPath | None = None  # that it follows
    step_m: Point = field(default_factory=lambda: np.zeros(3))  # the target's last
    held: deque[bool] = field(default_factory=lambda: deque(maxlen=_SETTLE_TICKS))  # since it moved

    def is_settled(self) -> bool:
        """Noisy poses of an object near the edge of its goal would never all be inside."""
        held = self.held
        return len(held) == _SETTLE_TICKS and held[0] and held[-1] and sum(held) > 0.75 * len(held)


class Controller:
    """Times are seconds on any one clock. In a dry run, the target stays where the arm is."""

    def __init__(
        self,
        settings: ControlSettings,
        workspace: Workspace,
        rules: Rules = Rules(),
        dry_run: bool = False,
    ) -> None:
        self._settings, self._workspace, self._rules = settings, workspace, rules
        self._dry_run, self._ticked_s = dry_run, -np.inf
        self._most_lag_m = settings.max_tracking_error_m - 0.005  # the next step must not pass it
        self._arm: tuple[float, Pose] | None = None
        self._force: tuple[float, float] | None = None
        self._objects: dict[str, tuple[float, Pose]] = {}
        self._scene = Scene({}, 0.0, Tool())
        self._reports: dict[str, Status] = {}
        self._heard_s: dict[Goal, float] = {}
        self._motion: _Motion | None = None
        self._outcome: Status | None = None
        self._T_base_hold: Pose | None = None

    def observe_arm(self, time_s: float, T_base_tool: Pose) -> None:
        self._arm = time_s, T_base_tool

    def observe_force(self, time_s: float, force_n: float) -> None:
        """Optional, but once a force has come, it must keep coming."""
        self._force = time_s, force_n

    def observe_object(self, time_s: float, name: str, T_base_object: Pose) -> None:
        self._objects[name] = time_s, T_base_object

    def observe_scene(self, scene: Scene) -> None:
        old, self._scene = self._scene, scene
        moved_m = abs(scene.table_top_m - old.table_top_m)
        if self._motion and (list(scene.objects) != list(old.objects) or moved_m > 0.002):
            self.halt(State.STOPPED, "the scene was rebuilt")

    def report(self, source: str, status: Status) -> None:
        """Whether another part of the system is ready. Anything but IDLE forbids motion."""
        self._reports[source] = status

    def nearest_object(self, xy_base: tuple[float, float]) -> tuple[str, float]:
        """Its name, and how far its surface is, seen from above."""
        gaps_m = {
            name: np.hypot(*(transform(pose, model.centres)[:, :2] - xy_base).T).min()
            for name, pose in self._poses().items()
            if (model := self._scene.objects.get(name))
        }
        require(gaps_m, "there is no object to push")
        name = min(gaps_m, key=gaps_m.__getitem__)
        return name, float(gaps_m[name])

    def set_goal(self, now_s: float, goal: Goal) -> bool:
        """False for a repeat, which is ignored. A goal that is refused stops the one before it."""
        if self._is_repeat(now_s, goal):
            return False
        self.start(now_s, lambda: goal)
        return True

    def clear(self, now_s: float) -> None:
        names = [name for name in self._scene.objects if name not in self._rules.leave]
        self.start(now_s, lambda: Goal.clear(names, self._rules.middle_half_width_m))

    def arrange(self, now_s: float, wishes: Iterable[Wish]) -> None:
        def place(wish: Wish) -> Place:
            require_known(wish.name, self._scene.objects)
            return wish.place(self._scene.objects[wish.name].surface()[0], self._poses()[wish.name])

        self.start(now_s, lambda: Goal.arrange(map(place, wishes)))

    def start(self, now_s: float, make_goal: Callable[[], Goal]) -> None:
        """Whatever `make_goal` raises is the reason for a refusal."""
        step_m = self._motion.step_m if self._motion else np.zeros(3)
        self.halt(State.STOPPED, "a new goal came")
        try:
            T_base_tool, goal, poses = self._require_ready(now_s), make_goal(), self._poses()
            workspace = self._workspace.usable(self._scene.table_top_m, self._scene.tool)
            admit(goal, self._scene, poses, workspace, self._rules)
            self._require_start(T_base_tool, workspace)
        except InputError as error:
            self._outcome = Status(State.FAILED, f"goal refused: {error}")
            return
        left = {name: poses[name][:3, 3] for name in self._rules.leave}
        # A target that still stands is kept, since the arm may be lagging it under load.
        self._motion = _Motion(goal, workspace, left, now_s, self._T_base_hold, step_m=step_m)
        self._outcome = self._T_base_hold = None

    def accept_path(self, now_s: float, path: TimedPath) -> None:
        motion = self._motion
        if motion is None or path.expiry_s <= now_s:
            return
        newest = motion.paths.newest
        if path.stamp_s > now_s + CONTROL_PERIOD_S:
            self.halt(
                State.FAILED,
                f"a plan is stamped {path.stamp_s - now_s:.2f} s ahead; check the clocks",
            )
        elif path.stamp_s >= (newest.stamp_s if newest else motion.started_s):
            motion.paths.add(path)

    def halt(self, state: State, reason: str) -> None:
        """Hold where the arm was last sent. Only a new goal moves it again."""
        motion, self._motion = self._motion, None
        self._outcome = Status(state, reason, motion.goal if motion else None)
        if motion:
            self._T_base_hold = motion.T_base_target

    def tick(self, now_s: float) -> Pose | None:
        """The target to send, once a period. After one last hold there is none."""
        if now_s < self._ticked_s:  # a bag or a simulation began again, so all looks fresh
            self._arm, self._objects, self._heard_s = None, {}, {}
            self._force = self._force and (-np.inf, 0.0)
            self.halt(State.STOPPED, "the clock went back")
            self._outcome = Status(State.STOPPED, "the clock went back")
        self._ticked_s = now_s
        if self._motion:
            try:
                return self._advance(self._motion, now_s)
            except InputError as error:
                self.halt(State.FAILED, str(error))
        T_base_hold, self._T_base_hold = self._T_base_hold, None
        return T_base_hold

    def status(self, now_s: float) -> Status:
        note = "a dry run, in which nothing is commanded" if self._dry_run else ""
        status = Status(State.PUSHING, note, self._motion.goal) if self._motion else self._outcome
        readiness = self._readiness(now_s)
        if status is None or (status.state == State.SUCCEEDED and readiness.state != State.IDLE):
            self._outcome = None
            return readiness
        if readiness.state != State.IDLE and readiness.reason not in status.reason:
            status = replace(status, reason=f"{status.reason} (now {readiness})".strip())
        if status.goal:
            return replace(status, distance_m=status.goal.distance_m(self._poses()))
        return status

    def _advance(self, motion: _Motion, now_s: float) -> Pose:
        T_base_tool = self._require_ready(now_s)
        if motion.T_base_target is None:
            self._require_start(T_base_tool, motion.workspace)
            motion.T_base_target = T_base_tool
            return T_base_tool
        if self._dry_run:
            motion.T_base_target = T_base_tool
        self._require_no_strain(motion, motion.T_base_target, T_base_tool)
        limit_s = self._settings.goal_timeout_s * motion.goal.parts
        require(now_s - motion.started_s < limit_s, f"the goal was not reached in {limit_s:g} s")
        motion.path = motion.paths.at(now_s) or motion.path
        before = after = motion.T_base_target[:3, 3]
        if motion.path:
            require(now_s < motion.path.expiry_s, "the plan expired, and the planner sent no other")
            wanted_m = follow(before, motion.path, now_s, motion.workspace) - before
            wanted_m = slowed(wanted_m, before - T_base_tool[:3, 3], self._most_lag_m)
            change_m = self._settings.max_acceleration_m_s2 * CONTROL_PERIOD_S**2
            motion.step_m = eased(wanted_m * (not self._dry_run), motion.step_m, change_m)
            after = before + motion.step_m
        else:
            require(now_s - motion.started_s < _FIRST_PLAN_S, "the planner sent no plan")
            motion.step_m = np.zeros(3)
        self._require_rules(motion, motion.T_base_target, after)
        T_base_target = motion.T_base_target = make_pose(motion.T_base_target[:3, :3], after)
        motion.held.append(motion.goal.holds(self._poses()))
        if np.linalg.norm(after - before) > _STILL_M:
            motion.held.clear()
        elif motion.is_settled():
            self.halt(State.SUCCEEDED, "")
        return T_base_target

    def _is_repeat(self, now_s: float, goal: Goal) -> bool:
        """Publishers often repeat a goal for ever, which must not undo a stop or a fault's hold."""
        self._heard_s = {
            old: time_s for old, time_s in self._heard_s.items() if now_s - time_s < REPEAT_S
        }
        repeat, self._heard_s[goal] = goal in self._heard_s, now_s
        return repeat or (self._motion is not None and self._motion.goal == goal)

    def _poses(self) -> dict[str, Pose]:
        return {name: T_base_object for name, (_, T_base_object) in self._objects.items()}

    def _readiness(self, now_s: float) -> Status:
        unready = [status for status in self._reports.values() if status.state != State.IDLE]
        if failed := [status for status in unready if status.state == State.FAILED]:
            return failed[0]
        if self._arm is None:
            return Status(State.WAITING, "no pose of the arm has come")
        if now_s - self._arm[0] > self._settings.arm_timeout_s:
            return Status(
                State.WAITING, f"the arm's pose is over {self._settings.arm_timeout_s:g} s old"
            )
        if self._force and now_s - self._force[0] > self._settings.arm_timeout_s:
            return Status(
                State.WAITING, f"the arm's force is over {self._settings.arm_timeout_s:g} s old"
            )
        if unready:
            return unready[0]
        limit_s = self._settings.object_timeout_s
        for name in self._scene.objects:
            if name not in self._objects or now_s - self._objects[name][0] > limit_s:
                return Status(State.WAITING, f"{name} is lost: no pose of it for {limit_s:g} s")
        if not self._scene.objects:
            return Status(State.WAITING, "there is no scene yet")
        return Status(State.IDLE)

    def _require_ready(self, now_s: float) -> Pose:
        """Returns the tool's measured pose."""
        readiness = self._readiness(now_s)
        if readiness.state != State.IDLE or self._arm is None:
            raise InputError(readiness.reason)
        return self._arm[1]

    def _require_start(self, T_base_tool: Pose, workspace: Workspace) -> None:
        require_start(T_base_tool, self._scene.tool, workspace, self._rules, self._settings)

    def _require_no_strain(self, motion: _Motion, T_base_target: Pose, T_base_tool: Pose) -> None:
        error_m = np.linalg.norm(T_base_target[:3, 3] - T_base_tool[:3, 3])
        if error_m > self._most_lag_m:
            strain = f"the arm does not follow: it is {error_m:.3f} m from its target"
        elif self._force and self._force[1] > self._settings.max_force_n:
            strain = f"the force on the arm is {self._force[1]:.0f} N, over control.max_force_n"
        else:
            return
        motion.T_base_target = T_base_tool  # holding the old target would keep up the force
        raise InputError(strain)

    def _require_rules(self, motion: _Motion, T_base_target: Pose, p_base_next: Point) -> None:
        tips = np.array([T_base_target[:3, 3], p_base_next])
        for name, region in self._rules.regions.items():
            before_m, after_m = region.tool_depth_m(tips, self._scene.tool, T_base_target[:3, :3])
            require(
                after_m <= max(before_m, 0) + 1e-9, f"the plan enters the keep-out region '{name}'"
            )
        for name, p_base in motion.p_base_left.items():
            moved_m = np.linalg.norm(self._objects[name][1][:3, 3] - p_base)
            require(moved_m < _NUDGE_M, f"{name} is to be left where it is, and it has moved")
