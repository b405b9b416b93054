"""What the nodes that read cameras share."""

from functools import partial

from sensor_msgs.msg import CameraInfo, Image

from mrogwm_core.devices import use_one_thread
from mrogwm_ros import qos, topics
from mrogwm_ros.cameras import IMAGE_TOPICS, CameraInput
from mrogwm_ros.nodes.base import ReportingNode


class WatchingNode(ReportingNode):
    CLAMPS_STAMPS = False  # poses are paired with images by their own stamps

    def __init__(self, name: str) -> None:
        super().__init__(name)
        use_one_thread()
        self.cameras = [CameraInput(camera) for camera in self.settings.cameras]
        for camera in self.cameras:
            for topic, kind in [
                *((t, Image) for t in IMAGE_TOPICS),
                (topics.CAMERA_INFO, CameraInfo),
            ]:
                self.listen(
                    kind, topic.format(camera.name), partial(camera.add, topic), qos.sensor(5)
                )
            self.listen_to_poses(topics.CAMERA_POSE.format(camera.name), camera.add_pose, 10)

    def silence(self) -> str:
        """Names the cameras' topics that have never been heard, if there are any."""
        silent = [
            self.resolve_topic_name(t) for camera in self.cameras for t in camera.silent_topics()
        ]
        return f"nothing has come on {', '.join(silent)}" if silent else ""
