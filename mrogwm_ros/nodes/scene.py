"""Turns camera topics and object poses into the Gaussian scene, and refines it after each push."""

import array
import time
from dataclasses import replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from mrogwm_core.control.controller import State
from mrogwm_core.devices import splatting_device
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import transform
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.scanning import Scan
from mrogwm_core.scene.views import View
from mrogwm_ros import messages, qos, topics
from mrogwm_ros.cameras import PoseInputs
from mrogwm_ros.nodes.watching import WatchingNode

_SECOND_LOOK_S = 2.0


class SceneNode(WatchingNode):
    def __init__(self) -> None:
        super().__init__("scene")
        self._poses, self._revision, self._pushing = PoseInputs(self.settings), 0, False
        self._models = self.create_publisher(UInt8MultiArray, topics.SCENE_MODEL, qos.LATCHED)
        self._clouds = self.create_publisher(PointCloud2, topics.GAUSSIANS, qos.RELIABLE)
        self.listen(DiagnosticStatus, topics.STATUS, self._on_status, qos.LATCHED)
        self.listen_to_poses(topics.ARM_POSE, self._poses.tool.add)
        self.create_service(Trigger, "rescan", self._on_rescan)
        self.create_timer(0.05, self._advance)
        self.create_timer(0.5, self._display)
        self._start_scan()

    def _start_scan(self) -> None:
        self._scan = Scan(self.settings.tool, self.settings.scene)
        self._scene: Scene | None = None
        self._refined: tuple[float, Scene] | None = None  # with the time at which it may be sent
        self._scanning, self._look_until_s, self._problem = True, 0.0, ""
        self._since_s = self.now_s()
        self.report(State.SCANNING, "starting a scan")

    def _advance(self) -> None:
        if self._scanning:
            self._advance_scan()
        elif self._pushing:
            return  # a new scene would hold up the planner
        elif self._refined and time.monotonic() > self._refined[0]:
            self._publish(self._refined[1])
        elif self._look_until_s:
            self._gather()
            if time.monotonic() > self._look_until_s:
                self._refine()

    def _advance_scan(self) -> None:
        self._gather()
        wanted = self.settings.scene.views
        if self._scan.new_views < wanted:
            progress = f"{self._scan.new_views * 4 // wanted * 25}% of {wanted} distinct views"
            silence = self.silence()
            self.report(
                State.WAITING if silence else State.SCANNING, silence or self._problem or progress
            )
            return
        self._scanning = False
        self.report(State.SCANNING, f"fitting Gaussians to {', '.join(self._scan.labels)}")
        try:
            self._publish(self._fit())
            self.report(State.IDLE)
        except InputError as error:
            self.report(State.FAILED, f"the scan failed: {error}. Call rescan to try again")

    def _refine(self) -> None:
        self._look_until_s = 0.0
        try:
            if self._scan.shows_moved_objects():
                scene = self._fit()
                self._refined = time.monotonic() + 0.3, scene  # first hear of any goal since
        except InputError as error:
            self.get_logger().warning(f"The scene stays as it was: {error}")

    def _gather(self) -> None:
        for camera in self.cameras:
            try:
                while self._scan.new_views < self.settings.scene.views and (taken := camera.take()):
                    if taken[0] >= self._since_s:
                        self._add(*taken)
                        self._problem = ""
            except InputError as error:
                self._problem = f"a view from {camera.name} was dropped: {error}"

    def _add(self, time_s: float, view: View) -> None:
        labels = self._poses.names_in(view)
        for name in labels:
            self.listen_to_poses(topics.OBJECT_POSE.format(name), self._poses.objects[name].add)
        view = self._poses.attach(time_s, view, labels)
        for name, label in labels.items():
            topic = self.resolve_topic_name(topics.OBJECT_POSE.format(name))
            require(
                self.settings.tracker or label in view.T_base_objects,
                f"no pose has come on {topic}",
            )
        self._scan.add(view, labels)

    def _fit(self) -> Scene:
        started_s, scene = (
            time.perf_counter(),
            self._scan.fit(splatting_device(self.settings.device)),
        )
        count = sum(len(model.centres) for model in scene.objects.values())
        self.get_logger().info(
            f"Fitted {count} Gaussians in {time.perf_counter() - started_s:.1f} s."
        )
        return scene

    def _publish(self, scene: Scene) -> None:
        self._revision += 1
        self._scene, self._refined = replace(scene, revision=self._revision), None
        self._models.publish(UInt8MultiArray(data=array.array("B", self._scene.to_bytes())))

    def _display(self) -> None:
        if self._scene and self._clouds.get_subscription_count():
            now_s, p_base = self.now_s(), []
            for name, model in self._scene.objects.items():
                track = self._poses.objects[name]
                p_base.append(
                    transform(track.at(now_s) if track else model.T_base_object, model.centres)
                )
            rgb = np.vstack([model.rgb for model in self._scene.objects.values()])
            self._clouds.publish(messages.to_cloud(self.header(now_s), np.vstack(p_base), rgb))

    def _on_status(self, message: DiagnosticStatus) -> None:
        was_pushing, self._pushing = (
            self._pushing,
            messages.from_status(message).state == State.PUSHING,
        )
        if was_pushing and not self._pushing and self._scene and self.settings.scene.refine:
            self._since_s, self._look_until_s = self.now_s(), time.monotonic() + _SECOND_LOOK_S

    def _on_rescan(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._start_scan()
        response.success, response.message = True, "Scanning. The arm holds meanwhile."
        return response


NODE = SceneNode
