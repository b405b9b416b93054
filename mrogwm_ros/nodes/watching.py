"""What the nodes that read cameras share."""

from functools import partial

from sensor_msgs.msg import CameraInfo, Image

from mrogwm_core.devices import use_one_thread
from mrogwm_core.errors import InputError
from mrogwm_ros import topics
from mrogwm_ros.cameras import CameraInput
from mrogwm_ros.nodes.base import BaseNode, ReportingNode


def sense_cameras(node: BaseNode) -> list[CameraInput]:
    settings = node.settings
    cameras = [CameraInput(name, settings.mask_labels(name)) for name in settings.cameras]
    for camera in cameras:
        for topic in (*camera.image_topics, topics.CAMERA_INFO):
            kind = CameraInfo if topic == topics.CAMERA_INFO else Image
            labs = node.labs(topic.format(camera.name))
            node.sense(kind, labs, partial(camera.add, topic), 5)
        node.sense_poses(topics.CAMERA_POSE.format(camera.name), camera.add_pose, 10)
    return cameras


class WatchingNode(ReportingNode):
    CLAMPS_STAMPS = False  # poses are paired with images by their own stamps

    def __init__(self, name: str) -> None:
        super().__init__(name)
        use_one_thread()
        self.cameras = sense_cameras(self)

    def silence(self) -> str:
        """Names the cameras' topics that have never been heard, if there are any."""
        silent = [self.labs(t) for camera in self.cameras for t in camera.silent_topics()]
        return f"nothing has come on {', '.join(silent)}" if silent else ""

    def count_unused(self, camera: CameraInput) -> None:
        for _ in range(camera.pop_unused()):
            self.complain(camera.name, InputError(camera.obstacle()))
