"""Brings a lab's poses of objects and cameras into the base frame, and onto our topics."""

import importlib
import importlib.util
import time
from collections import defaultdict, deque
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo

from mrogwm_core.control.controller import State
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose, make_pose
from mrogwm_core.scene.settings import MAX_OBJECTS
from mrogwm_ros import decoding, messages, topics
from mrogwm_ros.frames import Frames
from mrogwm_ros.nodes.base import ReportingNode

_PERIOD_S = 0.025
_PATIENCE_S = 0.5  # for tf to catch up with a pose


class _Sighting(NamedTuple):
    time_s: float
    frame: str
    T_frame_thing: Pose
    came_s: float


class PosesNode(ReportingNode):
    CLAMPS_STAMPS = False

    def __init__(self, name: str = "poses", **options: Any) -> None:
        super().__init__(name, **options)
        settings, lab = self.settings, self.settings.lab
        self._frames, self._relays = Frames(self), dict[str, Publisher]()
        # Each of these is by the topic that the poses go out on.
        self._waiting: defaultdict[str, deque[_Sighting]] = defaultdict(partial(deque, maxlen=64))
        self._followed = {topics.OBJECT_POSE.format(n): f for n, f in lab.object_frames.items()}
        self._offsets = {
            topics.OBJECT_POSE.format(name): make_pose(np.eye(3), np.array(offset_m))
            for name, offset_m in lab.object_offsets_m.items()
        }
        self._sent_s: dict[str, float] = {}
        self.troubles: dict[str, str] = {}
        for topic in map(topics.OBJECT_POSE.format, settings.objects):
            if self._relay_if_named(topic):
                self.expect_silence(self.labs(topic))  # it may be off the table
        for camera in settings.cameras:
            if not self._relay_if_named(topic := topics.CAMERA_POSE.format(camera)):
                info = self.labs(topics.CAMERA_INFO.format(camera))
                self.sense(CameraInfo, info, partial(self._on_info, topic), 1)
        self._listen_to_detections(topics.DETECTIONS, None)
        for name in settings.objects:
            self._listen_to_detections(topics.OBJECT_DETECTIONS.format(name), name)
        self.create_timer(_PERIOD_S, self._tick)

    def emit(self, topic: str, time_s: float, T_base_thing: Pose) -> None:
        if topic not in self._relays:
            self._relays[topic] = self.publisher(PoseStamped, topic)
        self._relays[topic].publish(messages.to_pose_stamped(self.header(time_s), T_base_thing))

    def _relay_if_named(self, topic: str) -> bool:
        def on_pose(message: PoseStamped) -> None:
            self._sight(topic, message, message.pose)

        if named := self.labs(topic) != self.resolve_topic_name(topic):
            self.sense(PoseStamped, self.labs(topic), on_pose, 2)
        return named

    def _listen_to_detections(self, topic: str, name: str | None) -> None:
        if topic in self.settings.lab.topics:
            require(
                importlib.util.find_spec("vision_msgs"),
                f"lab.topics.{topic} needs the package vision_msgs.",
            )
            kind = importlib.import_module("vision_msgs.msg").Detection3DArray
            self.sense(kind, self.labs(topic), partial(self._on_detections, name), 2)

    def _on_detections(self, only: str | None, message: Any) -> None:
        """A topic of one object's needs no ids, and FoundationPose gives none."""
        require(
            len(message.detections) <= 4 * MAX_OBJECTS, f"it has over {4 * MAX_OBJECTS} detections"
        )
        found = defaultdict(list)
        for detection in message.detections:
            ids = {detection.id, *(result.hypothesis.class_id for result in detection.results[:1])}
            for name in (
                [only]
                if only
                else filter(self.settings.knows_object, {topics.to_token(i) for i in ids if i})
            ):
                found[name].append(detection)
        for name, (detection, *others) in found.items():
            require(not others, f"it has more than one detection of {name}")
            pose = detection.results[0].pose.pose if detection.results else detection.bbox.center
            stamped = detection if detection.header.frame_id else message
            self._sight(topics.OBJECT_POSE.format(name), stamped, pose)

    def _sight(self, topic: str, stamped: Any, pose: Any) -> None:
        time_s, frame = self.time_of(stamped), stamped.header.frame_id
        require(frame, "its header names no frame")
        self._waiting[topic].append(
            _Sighting(time_s, frame, decoding.from_pose(pose), time.monotonic())
        )
        self._place_waiting(topic)

    def _on_info(self, topic: str, message: CameraInfo) -> None:
        """Unless someone else publishes it, a camera's pose is that of its images' frame."""
        if self.count_publishers(self.resolve_topic_name(topic)) > (topic in self._relays):
            self._followed.pop(topic, None)
            self.troubles.pop(topic, None)
        elif message.header.frame_id:
            self._followed[topic] = message.header.frame_id

    def _tick(self) -> None:
        self.poll()
        for topic in self._waiting:
            self._place_waiting(topic)
        for topic, frame in self._followed.items():
            try:
                time_s, T_base_frame = self._frames.look_up(frame)
                self._send(topic, time_s or self.now_s(), T_base_frame)
            except InputError as error:
                self.troubles[topic] = str(error)
        reason = "; ".join(f"for {topic}, {trouble}" for topic, trouble in self.troubles.items())
        self.report(State.WAITING if reason else State.IDLE, reason)

    def _place_waiting(self, topic: str) -> None:
        waiting = self._waiting[topic]
        while waiting:
            time_s, frame, T_frame_thing, came_s = waiting[0]
            try:
                self._send(topic, time_s, self._frames.look_up(frame, time_s)[1] @ T_frame_thing)
            except InputError as error:
                if time.monotonic() - came_s < _PATIENCE_S:
                    return
                self.complain(topic, error)
                if topic not in self._sent_s:  # later on, the object's time-out decides
                    self.troubles[topic] = str(error)
            waiting.popleft()

    def _send(self, topic: str, time_s: float, T_base_thing: Pose) -> None:
        self.troubles.pop(topic, None)
        # tf keeps a lost object's last pose for ever, which must not look like news.
        if time_s != self._sent_s.get(topic):
            self._sent_s[topic] = time_s
            self.emit(topic, time_s, T_base_thing @ self._offsets.get(topic, np.eye(4)))


NODE = PosesNode
