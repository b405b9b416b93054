"""Turns camera topics and object poses into the Gaussian scene."""

import array
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from mrogwm_core.control.controller import State
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose, transform
from mrogwm_core.geometry.tracks import PoseTrack
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import Sighting, reconstruct
from mrogwm_core.scene.scanning import Scan
from mrogwm_core.scene.settings import MAX_OBJECTS
from mrogwm_core.scene.views import View
from mrogwm_core.threads import use_one_thread
from mrogwm_ros import messages, topics
from mrogwm_ros.cameras import IMAGE_TOPICS, CameraInput
from mrogwm_ros.nodes.base import ReportingNode


class SceneNode(ReportingNode):
    def __init__(self) -> None:
        super().__init__("scene")
        use_one_thread()
        self._scene: Scene | None = None
        self._tracks: defaultdict[str, PoseTrack] = defaultdict(PoseTrack)
        self._models = self.create_publisher(UInt8MultiArray, topics.SCENE_MODEL, topics.LATCHED)
        self._clouds = self.create_publisher(PointCloud2, topics.GAUSSIANS, topics.RELIABLE)
        for name in self.settings.cameras:
            for topic, kind in [
                *((t, Image) for t in IMAGE_TOPICS),
                (topics.CAMERA_INFO, CameraInfo),
            ]:
                self.listen(
                    kind,
                    topic.format(name),
                    partial(self._on_camera, name, topic),
                    topics.sensor(5),
                )
            self.listen_to_poses(
                topics.CAMERA_POSE.format(name), partial(self._on_camera_pose, name), 10
            )
        self.create_service(Trigger, "rescan", self._on_rescan)
        self.create_timer(0.05, self._advance)
        self.create_timer(0.5, self._display)
        self._start_scan()

    def _start_scan(self) -> None:
        self._scan: Scan | None = Scan()
        self._cameras = {name: CameraInput(name) for name in self.settings.cameras}
        self._problem = ""
        self.report(State.SCANNING, "starting a scan")

    def _advance(self) -> None:
        if (scan := self._scan) is None:
            return
        for camera in self._cameras.values():
            try:
                while len(scan.views) < self.settings.scene.views and (taken := camera.take()):
                    scan.add(taken[1], self._sightings(*taken))
                    self._problem = ""
            except InputError as error:
                self._problem = f"a view from {camera.name} was dropped: {error}"
        silent = [
            self.resolve_topic_name(t)
            for camera in self._cameras.values()
            for t in camera.silent_topics()
        ]
        if len(scan.views) == self.settings.scene.views:
            self._scan, self._cameras = None, {}
            self._fit(scan)
        elif silent:
            self.report(State.WAITING, f"nothing has come on {', '.join(silent)}")
        else:
            done = len(scan.views) * 4 // self.settings.scene.views * 25
            self.report(
                State.SCANNING,
                self._problem or f"{done}% of {self.settings.scene.views} distinct views",
            )

    def _sightings(self, time_s: float, view: View) -> dict[str, Sighting]:
        labels = np.unique(view.labels)
        require(
            len(labels) <= 4 * MAX_OBJECTS,
            f"its mask has {len(labels)} labels, and the limit is {4 * MAX_OBJECTS}",
        )
        seen = {
            name: label for label in labels.tolist() if (name := self.settings.object_name(label))
        }
        for name in seen:
            self.listen_to_poses(topics.OBJECT_POSE.format(name), partial(self._on_object, name))
        for name in seen:
            require(
                name in self._tracks
                and self._tracks[name].latest_s > time_s - self.settings.control.object_timeout_s,
                f"no pose has come on {self.resolve_topic_name(topics.OBJECT_POSE.format(name))}",
            )
        return {
            name: Sighting(label, self._tracks[name].at(time_s)) for name, label in seen.items()
        }

    def _fit(self, scan: Scan) -> None:
        self.report(State.SCANNING, f"fitting Gaussians to {', '.join(scan.objects)}")
        started_s = time.perf_counter()
        try:
            scene = reconstruct(scan.views, scan.objects, self.settings.tool, self.settings.scene)
        except InputError as error:
            self.report(State.FAILED, f"the scan failed: {error}. Call rescan to try again")
            return
        self._scene = replace(scene, revision=self._scene.revision + 1 if self._scene else 1)
        self._models.publish(UInt8MultiArray(data=array.array("B", self._scene.to_bytes())))
        count = sum(len(model.centres) for model in scene.objects.values())
        self.get_logger().info(
            f"Fitted {count} Gaussians in {time.perf_counter() - started_s:.1f} s."
        )
        self.report(State.IDLE)

    def _display(self) -> None:
        if self._scene and self._clouds.get_subscription_count():
            now_s, models = self.now_s(), self._scene.objects
            p_base = np.vstack(
                [transform(self._tracks[n].at(now_s), m.centres) for n, m in models.items()]
            )
            rgb = np.vstack([model.rgb for model in models.values()])
            self._clouds.publish(messages.to_cloud(self.header(now_s), p_base, rgb))

    def _on_camera(self, name: str, topic: str, message: Any) -> None:
        if name in self._cameras:
            self._cameras[name].add(topic, message)

    def _on_camera_pose(self, name: str, time_s: float, T_base_camera: Pose) -> None:
        if name in self._cameras:
            self._cameras[name].add_pose(time_s, T_base_camera)

    def _on_object(self, name: str, time_s: float, T_base_object: Pose) -> None:
        self._tracks[name].add(time_s, T_base_object)

    def _on_rescan(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._start_scan()
        response.success, response.message = True, "Scanning. The arm holds meanwhile."
        return response


NODE = SceneNode
