"""Follows plans at 20 Hz, and owns the goal and the status."""

import math
import os
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from std_srvs.srv import Trigger

from mrogwm_core.control.controller import Controller, State, Status
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S
from mrogwm_ros import messages, qos, topics
from mrogwm_ros.nodes.arm import Arm
from mrogwm_ros.nodes.base import BaseNode
from mrogwm_ros.nodes.goal_inputs import GoalInputs

_STATUS_PERIOD_S, _LOG_PERIOD_S = 0.5, 1.0
_FLUSH_S = 0.3  # for the last hold and status to leave
_ENDS = (State.SUCCEEDED, State.FAILED, State.STOPPED)


class ControllerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("controller")
        settings = self.settings
        self._controller = Controller(
            settings.control, settings.workspace, settings.rules, settings.dry_run
        )
        self._steady = self.get_clock() if settings.use_sim_time else self.steady_clock
        self._tool_poses = self.publisher(PoseStamped, topics.TOOL_POSE)
        self._tool_targets = self.publisher(PoseStamped, topics.TOOL_TARGET)
        self._statuses = self.publisher(DiagnosticStatus, topics.STATUS, qos.LATCHED)
        self._shown: tuple[Status, str] | None = None
        self._published_s = self._logged_s = 0.0
        self._arm = Arm(self, self._on_arm, self._on_force)
        if topics.WRENCH in settings.lab.topics:  # then the arm must not move without it
            self._controller.observe_force(-math.inf, 0.0)
        self._goals = GoalInputs(self, self._controller, self._steady_s, self._announce)
        self.listen_to_scene(self._on_scene)
        self.listen(Path, topics.PATH, self._on_path)
        needed = {"franka_driver": settings.robot_address, "poses": not settings.sim}
        needed |= {"scene": True, "planner": True, "tracker": settings.tracker}
        for source in filter(needed.get, needed):
            self._controller.report(
                source, Status(State.WAITING, f"the {source} node has not started")
            )
            on_report = partial(self._on_report, source)
            self.listen(DiagnosticStatus, topics.REPORT.format(source), on_report, qos.LATCHED)
        self.create_service(Trigger, "stop", self._on_stop)
        self.create_timer(CONTROL_PERIOD_S, self._tick, clock=self._steady)
        with suppress(PermissionError):  # ahead of fits and cameras, and behind an arm's driver
            os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(2))

    def close(self) -> None:
        if self.exit_status is None:
            self._controller.halt(State.STOPPED, "the controller was shut down")
            self._tick()
        time.sleep(_FLUSH_S)

    def diagnoses(self) -> list[DiagnosticStatus]:
        name, status = self.get_fully_qualified_name(), self._controller.status(self._steady_s())
        return [messages.to_status(f"{name}: status", status), *super().diagnoses()]

    def _steady_s(self) -> float:
        return self._steady.now().nanoseconds * 1e-9

    def _offset_s(self) -> float:
        """From the ROS clock, which can jump, to the controller's."""
        return self._steady_s() - self.now_s()

    def _tick(self) -> None:
        self.poll()
        rivalry = self._arm.rivalry()
        self._controller.report("graph", Status(State.WAITING if rivalry else State.IDLE, rivalry))
        T_base_target = self._controller.tick(self._steady_s())
        self._arm.send(T_base_target)
        if T_base_target is not None:
            self._tool_targets.publish(
                messages.to_pose_stamped(self.header(self.now_s()), T_base_target)
            )
        state = self._announce().state
        if self.settings.exit_when_done and state in _ENDS:
            self.exit_status = int(state != State.SUCCEEDED)

    def _announce(self) -> Status:
        """Also at once after a goal, so that the planner makes no further plan for the old one."""
        status = self._controller.status(now_s := self._steady_s())
        essence = replace(status, distance_m=None), self._goals.request_id
        changed, self._shown = essence != self._shown, essence
        if changed or abs(now_s - self._published_s) >= _STATUS_PERIOD_S:
            self._published_s, message = now_s, messages.to_status("mrogwm", status)
            if self._goals.request_id:
                message.values.append(KeyValue(key="request", value=self._goals.request_id))
            self._statuses.publish(message)
        if changed and status.state == State.FAILED:
            self.get_logger().error(str(status))
        elif changed or (status.state == State.PUSHING and now_s - self._logged_s >= _LOG_PERIOD_S):
            self._logged_s = now_s
            self.get_logger().info(str(status))
        return status

    def _on_arm(self, time_s: float, T_base_tool: Pose) -> None:
        self._controller.observe_arm(time_s + self._offset_s(), T_base_tool)
        self._tool_poses.publish(messages.to_pose_stamped(self.header(time_s), T_base_tool))

    def _on_force(self, time_s: float, force_n: float) -> None:
        self._controller.observe_force(time_s + self._offset_s(), force_n)

    def _on_object(self, name: str, time_s: float, T_base_object: Pose) -> None:
        self._controller.observe_object(time_s + self._offset_s(), name, T_base_object)

    def _on_scene(self, scene: Scene) -> None:
        self._controller.observe_scene(scene)
        for name in scene.objects:
            self.sense_object(name, partial(self._on_object, name))
            self._goals.listen_for(name)

    def _on_report(self, source: str, message: DiagnosticStatus) -> None:
        self._controller.report(source, messages.from_status(message))

    def _on_path(self, message: Path) -> None:
        try:
            path = messages.from_path(message, self.settings.base_frame, self._offset_s())
        except InputError as error:
            self._controller.halt(State.FAILED, f"plan refused: {error}")
        else:
            self._controller.accept_path(self._steady_s(), path)

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._controller.halt(State.STOPPED, "stop was called")
        response.success, response.message = True, "Holding until a new goal comes."
        return response


NODE = ControllerNode
