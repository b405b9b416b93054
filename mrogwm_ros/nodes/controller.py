"""Follows plans at 20 Hz, and owns the goal and the status."""

import re
import time
from dataclasses import replace
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped, PoseStamped
from nav_msgs.msg import Path
from rclpy.clock import Clock, ClockType
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from mrogwm_core.control.controller import REPEAT_S, Controller, State, Status
from mrogwm_core.control.goals import Goal, Wish
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.settings import MAX_OBJECTS
from mrogwm_core.timing import CONTROL_PERIOD_S
from mrogwm_ros import decoding, messages, qos, topics
from mrogwm_ros.nodes.base import BaseNode

_STATUS_PERIOD_S, _LOG_PERIOD_S = 0.5, 1.0
_FLUSH_S = 0.3  # for the last hold and status to leave


class ControllerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("controller")
        settings = self.settings
        self._controller = Controller(settings.control, settings.workspace, settings.rules)
        self._staged: dict[str, PoseStamped] = {}
        self._targets = self.create_publisher(PoseStamped, topics.TARGET_POSE, qos.RELIABLE)
        self._statuses = self.create_publisher(DiagnosticStatus, topics.STATUS, qos.LATCHED)
        self._shown: Status | None = None
        self._published_s = self._logged_s = 0.0
        self.listen_to_poses(topics.ARM_POSE, self._on_arm)
        self.listen(UInt8MultiArray, topics.SCENE_MODEL, self._on_scene, qos.LATCHED)
        self.listen(Path, topics.PATH, self._on_path, qos.RELIABLE)
        for source in ("scene", "planner", "tracker")[: 3 if self.settings.tracker else 2]:
            self._controller.report(
                source, Status(State.WAITING, f"the {source} node has not started")
            )
            self.listen(
                DiagnosticStatus,
                topics.REPORT.format(source),
                partial(self._on_report, source),
                qos.LATCHED,
            )
        self.create_service(Trigger, "stop", self._on_stop)
        self.create_service(Trigger, "clear", self._on_clear)
        self.create_service(Trigger, "arrange", self._on_arrange)
        self._steady = (
            self.get_clock()
            if self.settings.use_sim_time
            else Clock(clock_type=ClockType.STEADY_TIME)
        )
        self.create_timer(CONTROL_PERIOD_S, self._tick, clock=self._steady)
        self.create_timer(0.25, self._find_goal_topics)

    def close(self) -> None:
        if self.exit_status is None:
            self._controller.halt(State.STOPPED, "the controller was shut down")
            self._tick()
        time.sleep(_FLUSH_S)

    def _steady_s(self) -> float:
        return self._steady.now().nanoseconds * 1e-9

    def _offset_s(self) -> float:
        """From the ROS clock, which can jump, to the controller's."""
        return self._steady_s() - self.now_s()

    def _tick(self) -> None:
        self._controller.report("graph", self._rivals())
        now_s = self._steady_s()
        if (T_base_target := self._controller.tick(now_s)) is not None:
            self._targets.publish(
                messages.to_pose_stamped(self.header(self.now_s()), T_base_target)
            )
        status = self._controller.status(now_s)
        self._show(now_s, status)
        if self.settings.exit_when_done and status.state in (
            State.SUCCEEDED,
            State.FAILED,
            State.STOPPED,
        ):
            self.exit_status = int(status.state != State.SUCCEEDED)

    def _rivals(self) -> Status:
        for topic in map(self.resolve_topic_name, (topics.ARM_POSE, topics.TARGET_POSE)):
            if self.count_publishers(topic) > 1:
                return Status(State.WAITING, f"{topic} has more than one publisher")
        return Status(State.IDLE)

    def _show(self, now_s: float, status: Status) -> None:
        essence = replace(status, distance_m=None)
        changed, self._shown = essence != self._shown, essence
        if changed or now_s - self._published_s >= _STATUS_PERIOD_S:
            self._published_s = now_s
            self._statuses.publish(messages.to_status("mrogwm", status))
        if changed and status.state == State.FAILED:
            self.get_logger().error(str(status))
        elif changed or (status.state == State.PUSHING and now_s - self._logged_s >= _LOG_PERIOD_S):
            self._logged_s = now_s
            self.get_logger().info(str(status))

    def _find_goal_topics(self) -> None:
        """Any name is listened to, so that a goal for an unknown object gets an answer."""
        goals = topics.OBJECT_GOAL.format("([^/]+)")
        pattern = f"{self.get_namespace().rstrip('/')}/{goals}(_pose)?"
        found = [
            m
            for topic, _ in self.get_topic_names_and_types()
            if (m := re.fullmatch(pattern, topic))
        ]
        for match in found[: 8 * MAX_OBJECTS]:
            self._listen_for_goals(match[1])

    def _listen_for_goals(self, name: str) -> None:
        # Volatile, so that an old latched goal never starts a motion.
        self.listen(
            PointStamped,
            topics.OBJECT_GOAL.format(name),
            partial(self._on_goal, name),
            qos.RELIABLE,
        )
        stage = partial(self._staged.__setitem__, name)
        self.listen(PoseStamped, topics.OBJECT_GOAL_POSE.format(name), stage, qos.RELIABLE)

    def _on_arm(self, time_s: float, T_base_tool: Pose) -> None:
        self._controller.observe_arm(time_s + self._offset_s(), T_base_tool)

    def _on_object(self, name: str, time_s: float, T_base_object: Pose) -> None:
        self._controller.observe_object(time_s + self._offset_s(), name, T_base_object)

    def _on_scene(self, message: UInt8MultiArray) -> None:
        scene = Scene.from_bytes(bytes(message.data), "the scene")
        self._controller.observe_scene(scene)
        for name in scene.objects:
            self.listen_to_poses(topics.OBJECT_POSE.format(name), partial(self._on_object, name))
            self._listen_for_goals(name)

    def _on_report(self, source: str, message: DiagnosticStatus) -> None:
        self._controller.report(source, messages.from_status(message))

    def _on_goal(self, name: str, message: PointStamped) -> None:
        try:
            decoding.require_frame(message.header, self.settings.base_frame)
        except InputError as error:
            self._controller.halt(State.FAILED, f"goal refused: {error}")
        else:
            goal = Goal.push(name, (message.point.x, message.point.y))
            if not self._controller.set_goal(self._steady_s(), goal):
                self.get_logger().info(
                    f"Ignoring a repeated goal. It counts as new after {REPEAT_S:g} s of silence.",
                    throttle_duration_sec=10.0,
                )
        self._announce()

    def _on_clear(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._controller.clear(self._steady_s())
        return self._answer(response)

    def _on_arrange(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """Uses up the staged poses, so that none lingers into a later arrangement."""
        try:
            require(self._staged, "no pose is staged on objects/<name>/goal_pose")
            self._controller.arrange(self._steady_s(), [self._wish(n) for n in self._staged])
        except InputError as error:
            self._controller.halt(State.FAILED, f"goal refused: {error}")
        self._staged.clear()
        return self._answer(response)

    def _wish(self, name: str) -> Wish:
        try:
            return messages.from_goal_pose(self._staged[name], name, self.settings.base_frame)
        except InputError as error:
            raise InputError(f"in the goal pose of {name}, {error}") from error

    def _announce(self) -> Status:
        """At once, so that the planner makes no further plan for the old goal."""
        status = self._controller.status(self._steady_s())
        self._show(self._steady_s(), status)
        return status

    def _answer(self, response: Trigger.Response) -> Trigger.Response:
        status = self._announce()
        response.success, response.message = status.state == State.PUSHING, str(status)
        return response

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
