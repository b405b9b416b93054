"""What the nodes share: settings, a clock, and callbacks that survive bad messages."""

import gc
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription
from std_msgs.msg import Header, UInt8MultiArray

from mrogwm_core.control.controller import State, Status
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.jumps import JumpFilter
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.scene.model import Scene
from mrogwm_ros import decoding, messages, qos, topics
from mrogwm_ros.descriptions import descriptions
from mrogwm_ros.inputs import Input, to_diagnosis
from mrogwm_ros.settings import flattened, load_settings

Callback = Callable[[Any], object]
PoseCallback = Callable[[float, Pose], None]
_ROS_OWN = ("start_type_description_service", "qos_overrides.")
_FIXED = SetParametersResult(successful=False, reason="Settings are read once, when a node starts.")
_DIAGNOSIS_S = 0.5


class _Unwatched(MutuallyExclusiveCallbackGroup):
    """Its subscriptions never wake the executor, each of whose rounds costs a millisecond."""

    def can_execute(self, entity: object) -> bool:
        return False


class BaseNode(Node):
    CLAMPS_STAMPS = True  # a pose from a clock that runs ahead must not stay fresh

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        given = {
            key: p.value
            for key, p in self.get_parameters_by_prefix("").items()
            if not key.startswith(_ROS_OWN)
        }
        self.settings = load_settings(given)
        self._describe_parameters()
        self.exit_status: int | None = None
        self.inputs: dict[str, Input] = {}  # by their resolved names
        self._streams: list[Subscription] = []
        self._unwatched = _Unwatched()
        self.steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnoses = self.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, qos.RELIABLE)
        self.create_timer(_DIAGNOSIS_S, self._diagnose, clock=self.steady_clock)

    def _describe_parameters(self) -> None:
        described = descriptions()
        for key, value in flattened(asdict(self.settings)):
            if not self.has_parameter(key) and value not in ((), {}, None):
                self.declare_parameter(key, list(value) if isinstance(value, tuple) else value)
            if self.has_parameter(key):
                text = next(
                    text for name, text in described.items() if f"{key}.".startswith(f"{name}.")
                )
                kind = self.get_parameter(key).type_.value
                self.set_descriptor(key, ParameterDescriptor(type=kind, description=text))
        self.add_on_set_parameters_callback(lambda _: _FIXED)

    def close(self) -> None:
        """Runs once at the end, while messages can still be sent."""

    def now_s(self) -> float:
        return self.get_clock().now().nanoseconds * 1e-9

    def time_of(self, message: Any) -> float:
        now_s = self.now_s()
        time_s = decoding.seconds(message.header.stamp) or now_s
        return min(time_s, now_s) if self.CLAMPS_STAMPS else time_s

    def header(self, time_s: float) -> Header:
        return messages.to_header(time_s, self.settings.base_frame)

    def labs(self, topic: str) -> str:
        """The full name that the lab has for one of our topics."""
        return self.resolve_topic_name(self.settings.lab.topics.get(topic, topic))

    def publisher(self, kind: type, topic: str, profile: QoSProfile = qos.RELIABLE) -> Publisher:
        return self.create_publisher(kind, topic, profile)

    def listen(
        self, kind: type, topic: str, callback: Callback, profile: QoSProfile = qos.RELIABLE
    ) -> None:
        """Subscribes once, however often it is called."""
        if (topic := self.resolve_topic_name(topic)) not in self.inputs:
            self.inputs[topic] = Input(flows=False)
            self.create_subscription(kind, topic, partial(self._hear, topic, callback), profile)

    def sense(self, kind: type, topic: str, callback: Callback, depth: int = 1) -> None:
        """Like `listen`, for a stream. `poll` reads its newest few, so that 1 kHz costs nothing."""
        if (topic := self.resolve_topic_name(topic)) not in self.inputs:
            self.inputs[topic], hear = Input(flows=True), partial(self._hear, topic, callback)
            self._streams.append(
                self.create_subscription(
                    kind, topic, hear, qos.sensor(depth), callback_group=self._unwatched
                )
            )

    def poll(self) -> None:
        for stream in self._streams:
            for _ in range(stream.qos_profile.depth):
                with stream.handle:  # as rclpy.wait_for_message takes one
                    taken = stream.handle.take_message(stream.msg_type, stream.raw)
                if taken is None:
                    break
                stream.callback(taken[0])

    def _hear(self, topic: str, callback: Callback, message: Any) -> None:
        self.inputs[topic].heard_s = time.monotonic()
        try:
            callback(message)
        except InputError as error:
            self.complain(topic, error)

    def with_pose(self, callback: PoseCallback) -> Callback:
        """For a PoseStamped. The callback gets its time on the ROS clock."""
        frame = self.settings.base_frame
        return lambda message: callback(
            self.time_of(message), decoding.from_pose_stamped(message, frame)
        )

    def sense_poses(self, topic: str, callback: PoseCallback, depth: int = 1) -> None:
        self.sense(PoseStamped, topic, self.with_pose(callback), depth)

    def sense_object(self, name: str, callback: PoseCallback, depth: int = 1) -> None:
        jumps = JumpFilter()

        def on_pose(time_s: float, T_base_object: Pose) -> None:
            if jumps.believes(T_base_object):
                callback(time_s, T_base_object)

        self.sense_poses(topics.OBJECT_POSE.format(name), on_pose, depth)

    def listen_to_scene(self, callback: Callable[[Scene], None]) -> None:
        def on_scene(message: UInt8MultiArray) -> None:
            # A simulation's scene must not stay behind in a real graph that it was started beside.
            require(self.has_one_source(topics.SCENE_MODEL), "the topic has a second publisher")
            callback(messages.from_scene(message))

        self.listen(UInt8MultiArray, topics.SCENE_MODEL, on_scene, qos.LATCHED)

    def has_one_source(self, topic: str) -> bool:
        return self.count_publishers(self.resolve_topic_name(topic)) <= 1

    def expect_silence(self, topic: str) -> None:
        self.inputs[self.resolve_topic_name(topic)].flows = False

    def complain(self, topic: str, error: InputError) -> None:
        topic = self.resolve_topic_name(topic)
        if self.inputs.setdefault(topic, Input(flows=False)).note_drop(str(error)):
            self.get_logger().error(f"Dropped a message on {topic}: {error}")

    def diagnoses(self) -> list[DiagnosticStatus]:
        return [to_diagnosis(f"{self.get_fully_qualified_name()}: inputs", self.inputs)]

    def _diagnose(self) -> None:
        self.poll()
        array = DiagnosticArray(
            header=messages.to_header(self.now_s(), ""), status=self.diagnoses()
        )
        self._diagnoses.publish(array)


class ReportingNode(BaseNode):
    """Tells the controller whether it is ready, and if not, why."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self._name, self._reported = name, Status(State.STOPPED)
        self._was_ready = False
        self._reports = self.publisher(DiagnosticStatus, topics.REPORT.format(name), qos.LATCHED)

    def report(self, state: State, reason: str = "") -> None:
        if state == State.IDLE and not self._was_ready:
            # A later collection would walk all that compiling has left, for half a second.
            gc.collect()
            gc.freeze()
            self._was_ready = True
        if (status := Status(state, reason)) != self._reported:
            self._reported = status
            self._reports.publish(messages.to_status(self._name, status))
