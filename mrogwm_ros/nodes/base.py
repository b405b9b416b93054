"""What the nodes share: settings, a clock, and callbacks that survive bad messages."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import Header

from mrogwm_core.control.controller import State, Status
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import Pose
from mrogwm_ros import decoding, messages, qos, topics
from mrogwm_ros.settings import flattened, load_settings

_ROS_OWN = ("start_type_description_service", "qos_overrides.")
_FIXED = SetParametersResult(successful=False, reason="Settings are read once, when a node starts.")


class BaseNode(Node):
    CLAMPS_STAMPS = True  # a pose from a clock that runs ahead must not stay fresh

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given = {
            key: p.value
            for key, p in self.get_parameters_by_prefix("").items()
            if not key.startswith(_ROS_OWN)
        }
        self.settings = load_settings(given)
        for key, value in flattened(asdict(self.settings)):
            if key not in given and value not in ((), {}, None):
                self.declare_parameter(key, list(value) if isinstance(value, tuple) else value)
        self.add_on_set_parameters_callback(lambda _: _FIXED)
        self.exit_status: int | None = None
        self._heard: set[str] = set()
        self._complained_s: dict[str, float] = {}

    def close(self) -> None:
        """Runs once at the end, while messages can still be sent."""

    def now_s(self) -> float:
        return self.get_clock().now().nanoseconds * 1e-9

    def header(self, time_s: float) -> Header:
        return messages.to_header(time_s, self.settings.base_frame)

    def listen(
        self, kind: type, topic: str, callback: Callable[[Any], None], profile: QoSProfile
    ) -> None:
        """Subscribes once, however often it is called."""

        def guarded(message: Any) -> None:
            try:
                callback(message)
            except InputError as error:
                self.complain(topic, error)

        if topic not in self._heard:
            self._heard.add(topic)
            self.create_subscription(kind, topic, guarded, profile)

    def listen_to_poses(
        self, topic: str, callback: Callable[[float, Pose], None], depth: int = 1
    ) -> None:
        """The callback gets the time of each pose, on the ROS clock."""

        def on_pose(message: PoseStamped) -> None:
            now_s = self.now_s()
            time_s = decoding.seconds(message.header.stamp) or now_s
            time_s = min(time_s, now_s) if self.CLAMPS_STAMPS else time_s
            callback(time_s, decoding.from_pose_stamped(message, self.settings.base_frame))

        self.listen(PoseStamped, topic, on_pose, qos.sensor(depth))

    def complain(self, topic: str, error: InputError) -> None:
        if self.now_s() - self._complained_s.get(topic, -60.0) > 5.0:
            self._complained_s[topic] = self.now_s()
            self.get_logger().error(
                f"Dropped a message on {self.resolve_topic_name(topic)}: {error}"
            )


class ReportingNode(BaseNode):
    """Tells the controller whether it is ready, and if not, why."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._name, self._reported = name, Status(State.STOPPED)
        self._reports = self.create_publisher(
            DiagnosticStatus, topics.REPORT.format(name), qos.LATCHED
        )

    def report(self, state: State, reason: str = "") -> None:
        if (status := Status(state, reason)) != self._reported:
            self._reported = status
            self._reports.publish(messages.to_status(self._name, status))
