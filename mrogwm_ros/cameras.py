"""Joins separate topics into views, live or from a bag."""

from collections import defaultdict, deque
from collections.abc import Mapping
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
    def __init__(self, name: str, mask_labels: Mapping[str, int] | None = None) -> None:
        """`mask_labels` are of objects that have a mask each, in place of one label image."""
        self.name = name
        self._labels = {
            topics.OBJECT_MASK.format("{}", o): n for o, n in (mask_labels or {}).items()
        }
        self.image_topics = (topics.COLOUR, topics.DEPTH, *(self._labels or [topics.MASK]))
        self._images: dict[str, deque[Any]] = {
            t: deque(maxlen=_KEPT_IMAGES) for t in self.image_topics
        }
        self._masks = self._images[self.image_topics[2]]  # each starts a view
        self._info: Any = None
        self._poses = PoseTrack()
        self._heard: set[str] = set()
        self._unused = 0

    def add(self, topic: str, message: Any) -> None:
        self._heard.add(topic)
        if topic == topics.CAMERA_INFO:
            self._info = message
            return
        decoding.require_size(message)
        images = self._images[topic]
        self._unused += images is self._masks and len(images) == _KEPT_IMAGES
        images.append(message)

    def add_pose(self, time_s: float, T_base_camera: Pose) -> None:
        self._heard.add(topics.CAMERA_POSE)
        self._poses.add(time_s, T_base_camera)

    def forget(self) -> None:
        self._masks.clear()
        self._unused = 0

    def pop_unused(self) -> int:
        """How many more masks were dropped since they never made a view."""
        unused, self._unused = self._unused, 0
        return unused if self.obstacle() else 0

    def silent_topics(self) -> list[str]:
        needed = (*self.image_topics, topics.CAMERA_INFO, topics.CAMERA_POSE)
        return [topic.format(self.name) for topic in needed if topic not in self._heard]

    def obstacle(self) -> str:
        """Why the masks that have come give no view, if some have piled up."""
        if len(self._masks) < 3 or self.silent_topics():
            return ""
        time_s = seconds(self._masks[-3].header.stamp)
        for topic in self.image_topics:
            if not self._paired(topic, time_s):
                return f"nothing on {topic.format(self.name)} is within {_PAIRING_S} s of a mask"
        if self._poses.covers(time_s):
            return ""
        return (
            f"the stamps on {topics.CAMERA_POSE.format(self.name)} do not span those of the images"
        )

    def take(self, newest: bool = False) -> tuple[float, View] | None:
        """The oldest complete view and its time. It is removed even if it proves to be bad."""
        if self.silent_topics():
            return None
        for i in range(len(self._masks))[:: -1 if newest else 1]:
            time_s = seconds(self._masks[i].header.stamp)
            images = [self._paired(topic, time_s) for topic in self.image_topics]
            if all(images) and self._poses.covers(time_s):
                for _ in range(i + 1):
                    self._masks.popleft()
                return time_s, self._view(self._poses.at(time_s), *images)
        return None

    def _view(self, T_base_camera: Pose, colour: Any, depth: Any, *masks: Any) -> View:
        camera, distortion = decoding.from_camera_info(self._info)
        pixels = decoding.rgb_from(colour), decoding.depth_m_from(depth)
        views = [View(camera, T_base_camera, *pixels, decoding.labels_from(m)) for m in masks]
        if self._labels:
            labels = np.select([view.labels != 0 for view in views], list(self._labels.values()))
            views[0] = replace(views[0], labels=labels.astype(np.int32))
        return undistorted(views[0], distortion)

    def _paired(self, topic: str, time_s: float) -> Any:
        gaps_s = [abs(seconds(image.header.stamp) - time_s) for image in self._images[topic]]
        nearest_s = min(gaps_s, default=np.inf)
        return self._images[topic][gaps_s.index(nearest_s)] if nearest_s <= _PAIRING_S else None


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
