"""Joins separate topics into views, live or from a bag."""

from collections import defaultdict, deque
from dataclasses import replace
from typing import Any

import numpy as np

from mrogwm_core.captures.pixels import undistorted
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.tracks import PoseTrack
from mrogwm_core.scene.settings import MAX_OBJECTS
from mrogwm_core.scene.views import View
from mrogwm_ros import decoding, topics
from mrogwm_ros.decoding import seconds
from mrogwm_ros.settings import Settings

IMAGE_TOPICS = (topics.COLOUR, topics.DEPTH, topics.MASK)
_PAIRING_S = 0.02
_KEPT_IMAGES = 30  # a mask can come most of a second after its image


class CameraInput:
    def __init__(self, name: str) -> None:
        self.name = name
        self._images: dict[str, deque[Any]] = {t: deque(maxlen=_KEPT_IMAGES) for t in IMAGE_TOPICS}
        self._info: Any = None
        self._poses = PoseTrack()
        self._heard: set[str] = set()

    def add(self, topic: str, message: Any) -> None:
        self._heard.add(topic)
        if topic == topics.CAMERA_INFO:
            self._info = message
        else:
            self._images[topic].append(message)

    def add_pose(self, time_s: float, T_base_camera: Pose) -> None:
        self._heard.add(topics.CAMERA_POSE)
        self._poses.add(time_s, T_base_camera)

    def silent_topics(self) -> list[str]:
        needed = (*IMAGE_TOPICS, topics.CAMERA_INFO, topics.CAMERA_POSE)
        return [topic.format(self.name) for topic in needed if topic not in self._heard]

    def obstacle(self) -> str:
        """Why the masks that have come give no view, if some have piled up."""
        masks = self._images[topics.MASK]
        if len(masks) < 3:
            return ""
        time_s = seconds(masks[-3].header.stamp)
        for topic in (topics.COLOUR, topics.DEPTH):
            if not self._paired(topic, time_s):
                return f"nothing on {topic.format(self.name)} is within {_PAIRING_S} s of a mask"
        return (
            f"the stamps on {topics.CAMERA_POSE.format(self.name)} do not span those of the images"
        )

    def take(self, newest: bool = False) -> tuple[float, View] | None:
        """The oldest complete view and its time. It is removed even if it proves to be bad."""
        if self.silent_topics():
            return None
        masks = self._images[topics.MASK]
        for i in range(len(masks))[:: -1 if newest else 1]:
            mask, time_s = masks[i], seconds(masks[i].header.stamp)
            colour = self._paired(topics.COLOUR, time_s)
            depth = self._paired(topics.DEPTH, time_s)
            if colour and depth and self._poses.covers(time_s):
                for _ in range(i + 1):
                    masks.popleft()
                camera, distortion = decoding.from_camera_info(self._info)
                pixels = (
                    decoding.rgb_from(colour),
                    decoding.depth_m_from(depth),
                    decoding.labels_from(mask),
                )
                return time_s, undistorted(
                    View(camera, self._poses.at(time_s), *pixels), distortion
                )
        return None

    def _paired(self, topic: str, time_s: float) -> Any:
        gaps_s = [abs(seconds(image.header.stamp) - time_s) for image in self._images[topic]]
        return self._images[topic][gaps_s.index(min(gaps_s))] if min(gaps_s) <= _PAIRING_S else None


class PoseInputs:
    """The poses of the objects and of the tool, to go with each view."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.objects: defaultdict[str, PoseTrack] = defaultdict(PoseTrack)
        self.tool = PoseTrack()

    def names_in(self, view: View) -> dict[str, int]:
        labels = np.unique(view.labels)
        require(
            len(labels) <= 4 * MAX_OBJECTS,
            f"its mask has {len(labels)} labels, and the limit is {4 * MAX_OBJECTS}",
        )
        return {
            name: label for label in labels.tolist() if (name := self._settings.object_name(label))
        }

    def attach(self, time_s: float, view: View, labels: dict[str, int]) -> View:
        """Stale poses are left out."""
        limits = self._settings.control
        fresh = {
            name: self.objects[name]
            for name in labels
            if self.objects[name].latest_s > time_s - limits.object_timeout_s
        }
        T_base_tool = (
            self.tool.at(time_s) if self.tool.latest_s > time_s - limits.arm_timeout_s else None
        )
        return replace(
            view,
            T_base_objects={labels[name]: track.at(time_s) for name, track in fresh.items()},
            T_base_tool=T_base_tool,
        )
