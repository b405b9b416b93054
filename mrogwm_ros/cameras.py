"""Joins one camera's separate topics into views."""

from collections import deque
from typing import Any

from sensor_msgs.msg import CameraInfo, Image

from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.tracks import PoseTrack
from mrogwm_core.scene.views import View
from mrogwm_ros import images, topics
from mrogwm_ros.messages import seconds

IMAGE_TOPICS = (topics.COLOUR, topics.DEPTH, topics.MASK)
_PAIRING_S = 0.02
_KEPT_IMAGES = 30  # a mask can come most of a second after its image


class CameraInput:
    def __init__(self, name: str) -> None:
        self.name = name
        self._images: dict[str, deque[Image]] = {
            t: deque(maxlen=_KEPT_IMAGES) for t in IMAGE_TOPICS
        }
        self._info: CameraInfo | None = None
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

    def take(self) -> tuple[float, View] | None:
        """The oldest complete view and its time. It is removed even if it proves to be bad."""
        if self.silent_topics():
            return None
        masks = self._images[topics.MASK]
        for i, mask in enumerate(masks):
            time_s = seconds(mask.header.stamp)
            colour, depth = self._paired(topics.COLOUR, time_s), self._paired(topics.DEPTH, time_s)
            if colour and depth and self._poses.covers(time_s):
                for _ in range(i + 1):
                    masks.popleft()
                pixels = (
                    images.rgb_from(colour),
                    images.depth_m_from(depth),
                    images.labels_from(mask),
                )
                return time_s, View(
                    images.from_camera_info(self._info), self._poses.at(time_s), *pixels
                )
        return None

    def _paired(self, topic: str, time_s: float) -> Image | None:
        gaps_s = [abs(seconds(image.header.stamp) - time_s) for image in self._images[topic]]
        return self._images[topic][gaps_s.index(min(gaps_s))] if min(gaps_s) <= _PAIRING_S else None
