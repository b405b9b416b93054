"""The only thing that commands the arm. It owns the goal, and stops for any doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from mrogwm_core.control.goals import PushGoal
from mrogwm_core.control.paths import TimedPath, follow
from mrogwm_core.control.settings import ControlSettings
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose, make_pose
from mrogwm_core.timing import CONTROL_PERIOD_S

SETTLE_S = 1.0
REPEAT_S = 3.0
_FIRST_PLAN_S = 3.0
_STILL_M = 1e-5  # of the target, in one period
_OUTSIDE_M = 0.005  # an arm that stopped at the boundary may be measured just beyond it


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
    goal: PushGoal | None = None
    distance_m: float | None = None

    def __str__(self) -> str:
        distance = f"{self.goal.name} is {self.distance_m:.3f} m from its goal" if self.goal else ""
        details = "; ".join(filter(None, [self.reason, distance]))
        return f"{self.state}: {details}" if details else str(self.state)


@dataclass
class _Motion:
    """A goal in progress."""

    goal: PushGoal
    workspace: Workspace
    started_s: float
    unsettled_s: float  # when the tool last moved, or the object was last off its goal
    T_base_target: Pose | None = None
    path: TimedPath | None = None
    next_path: TimedPath | None = None  # until its first point is due


class Controller:
    """Times are seconds on any one clock that does not jump."""

    def __init__(self, settings: ControlSettings, workspace: Workspace) -> None:
        self._settings, self._workspace = settings, workspace
        self._arm: tuple[float, Pose] | None = None
        self._objects: dict[str, tuple[float, Pose]] = {}
        self._names: Sequence[str] = ()
        self._table_top_m = 0.0
        self._reports: dict[str, Status] = {}
        self._heard_s: dict[PushGoal, float] = {}
        self._motion: _Motion | None = None
        self._outcome: Status | None = None
        self._T_base_hold: Pose | None = None

    def observe_arm(self, time_s: float, T_base_tool: Pose) -> None:
        self._arm = time_s, T_base_tool

    def observe_object(self, time_s: float, name: str, T_base_object: Pose) -> None:
        self._objects[name] = time_s, T_base_object

    def observe_scene(self, names: Sequence[str], table_top_m: float) -> None:
        if self._motion and (names != self._names or abs(table_top_m - self._table_top_m) > 0.002):
            self.halt(State.STOPPED, "the scene was rebuilt")
        self._names, self._table_top_m = names, table_top_m

    def report(self, source: str, status: Status) -> None:
        """Whether another part of the system is ready. Anything but IDLE forbids motion."""
        self._reports[source] = status

    def set_goal(self, now_s: float, goal: PushGoal) -> bool:
        """False for a repeat, which is ignored. A goal that is refused stops the one before it."""
        if self._is_repeat(now_s, goal):
            return False
        self.halt(State.STOPPED, "a new goal came")
        try:
            T_base_tool = self._require_ready(now_s)
            workspace = self._workspace.above(self._table_top_m)
            goal.check(self._names, workspace)
            self._require_start(T_base_tool, workspace)
        except InputError as error:
            self._outcome = Status(State.FAILED, f"goal refused: {error}")
            return True
        # A target that still stands is kept, since the arm may be lagging it under load.
        self._motion = _Motion(goal, workspace, now_s, now_s, self._T_base_hold)
        self._outcome = self._T_base_hold = None
        return True

    def accept_path(self, now_s: float, path: TimedPath) -> None:
        motion = self._motion
        if motion is None or path.expiry_s <= now_s:
            return
        newest = motion.next_path or motion.path
        if path.stamp_s > now_s + CONTROL_PERIOD_S:
            self.halt(
                State.FAILED,
                f"a plan is stamped {path.stamp_s - now_s:.2f} s ahead; check the clocks",
            )
        elif path.stamp_s >= (newest.stamp_s if newest else motion.started_s):
            motion.next_path = path

    def halt(self, state: State, reason: str) -> None:
        """Hold where the arm was last sent. Only a new goal moves it again."""
        motion, self._motion = self._motion, None
        self._outcome = Status(state, reason, motion.goal if motion else None)
        if motion:
            self._T_base_hold = motion.T_base_target

    def tick(self, now_s: float) -> Pose | None:
        """The target to send, once a period. After one last hold there is none."""
        if self._motion:
            try:
                return self._advance(self._motion, now_s)
            except InputError as error:
                self.halt(State.FAILED, str(error))
        T_base_hold, self._T_base_hold = self._T_base_hold, None
        return T_base_hold

    def status(self, now_s: float) -> Status:
        status = Status(State.PUSHING, goal=self._motion.goal) if self._motion else self._outcome
        readiness = self._readiness(now_s)
        if status is None or (status.state == State.SUCCEEDED and readiness.state != State.IDLE):
            self._outcome = None
            return readiness
        if readiness.state != State.IDLE and readiness.reason not in status.reason:
            status = replace(status, reason=f"{status.reason} (now {readiness})".strip())
        return replace(status, distance_m=self._distance_m(status.goal)) if status.goal else status

    def _advance(self, motion: _Motion, now_s: float) -> Pose:
        T_base_tool = self._require_ready(now_s)
        if motion.T_base_target is None:
            self._require_start(T_base_tool, motion.workspace)
            motion.T_base_target = T_base_tool
            return T_base_tool
        self._require_tracking(motion, motion.T_base_target, T_base_tool)
        limit_s = self._settings.goal_timeout_s
        require(now_s - motion.started_s < limit_s, f"the goal was not reached in {limit_s:g} s")
        if motion.next_path and motion.next_path.times_s[0] < now_s + CONTROL_PERIOD_S / 2:
            motion.path, motion.next_path = motion.next_path, None
        before = after = motion.T_base_target[:3, 3]
        if motion.path:
            require(now_s < motion.path.expiry_s, "the plan expired, and the planner sent no other")
            after = follow(before, motion.path, now_s, motion.workspace)
        else:
            require(now_s - motion.started_s < _FIRST_PLAN_S, "the planner sent no plan")
        T_base_target = motion.T_base_target = make_pose(motion.T_base_target[:3, :3], after)
        if (
            np.linalg.norm(after - before) > _STILL_M
            or self._distance_m(motion.goal) >= motion.goal.tolerance_m
        ):
            motion.unsettled_s = now_s
        elif now_s - motion.unsettled_s >= SETTLE_S:
            self.halt(State.SUCCEEDED, "")
        return T_base_target

    def _is_repeat(self, now_s: float, goal: PushGoal) -> bool:
        """Publishers often repeat a goal for ever, which must not undo a stop or a fault's hold."""
        self._heard_s = {
            old: time_s for old, time_s in self._heard_s.items() if now_s - time_s < REPEAT_S
        }
        repeat, self._heard_s[goal] = goal in self._heard_s, now_s
        return repeat or (self._motion is not None and self._motion.goal == goal)

    def _distance_m(self, goal: PushGoal) -> float:
        return float(goal.distance_m(self._objects[goal.name][1]))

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
        if unready:
            return unready[0]
        limit_s = self._settings.object_timeout_s
        for name in self._names:
            if name not in self._objects or now_s - self._objects[name][0] > limit_s:
                return Status(State.WAITING, f"{name} is lost: no pose of it for {limit_s:g} s")
        return Status(State.IDLE) if self._names else Status(State.WAITING, "there is no scene yet")

    def _require_ready(self, now_s: float) -> Pose:
        """Returns the tool's measured pose."""
        readiness = self._readiness(now_s)
        if readiness.state != State.IDLE or self._arm is None:
            raise InputError(readiness.reason)
        return self._arm[1]

    def _require_start(self, T_base_tool: Pose, workspace: Workspace) -> None:
        tip = T_base_tool[:3, 3]
        tilt_deg = np.degrees(np.arccos(np.clip(-T_base_tool[2, 2], -1, 1)))
        require(
            np.linalg.norm(workspace.clip(tip) - tip) <= _OUTSIDE_M,
            f"the tool, at {tip.round(3)}, is outside the workspace; move it inside first",
        )
        require(
            tilt_deg <= self._settings.max_tilt_deg,
            f"the tool is tilted by {tilt_deg:.0f}°; its z axis must point down",
        )

    def _require_tracking(self, motion: _Motion, T_base_target: Pose, T_base_tool: Pose) -> None:
        error_m = np.linalg.norm(T_base_target[:3, 3] - T_base_tool[:3, 3])
        if error_m > self._settings.max_tracking_error_m - 0.005:  # the next step must not pass it
            motion.T_base_target = T_base_tool  # holding the old target would keep up the force
            raise InputError(f"the arm does not follow: it is {error_m:.3f} m from its target")
