"""Turns camera topics and object poses into the Gaussian scene, and refines it after each push."""

import array
import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from mrogwm_core.control.controller import State
from mrogwm_core.control.goals import Goal
from mrogwm_core.devices import splatting_device
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import transform
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.scanning import Scan
from mrogwm_core.scene.views import View
from mrogwm_ros import messages, qos, topics
from mrogwm_ros.cameras import PoseInputs
from mrogwm_ros.markers import to_markers
from mrogwm_ros.nodes.watching import WatchingNode

_PERIOD_S, _SECOND_LOOK_S, _STALLED_S, _DISCOVERY_S = 0.05, 2.0, 3.0, 1.0
_NOTHING_NEW = "no new view shows an object. Move the camera or, if it is fixed, lower scene.views"


class SceneNode(WatchingNode):
    def __init__(self) -> None:
        super().__init__("scene")
        self._poses, self._revision, self._pushing = PoseInputs(self.settings), 0, False
        self._device = splatting_device(self.settings.device)
        self._models = self.publisher(UInt8MultiArray, topics.SCENE_MODEL, qos.LATCHED)
        self._clouds = self.publisher(PointCloud2, topics.GAUSSIANS)
        self._markers = self.publisher(MarkerArray, topics.MARKERS)
        self._goal: Goal | None = None
        self._asked_s: dict[str, float] = {}  # for each object's poses
        self.listen(DiagnosticStatus, topics.STATUS, self._on_status, qos.LATCHED)
        self.sense_poses(topics.TOOL_POSE, self._poses.tool.add)
        self.create_service(Trigger, "rescan", self._on_rescan)
        self.create_timer(_PERIOD_S, self._advance)
        self.create_timer(0.5, self._display)
        self._start_scan()

    def _start_scan(self) -> None:
        self._scan = Scan(self.settings.tool, self.settings.scene)
        self._scene: Scene | None = None
        self._fitting: Iterator[Scene | None] | None = None
        self._look(math.inf)
        self.report(State.SCANNING, "starting a scan")

    def _look(self, duration_s: float) -> None:
        self._since_s, self._problem = self.now_s(), ""
        self._last_view_s = time.monotonic()
        for camera in self.cameras:
            camera.forget()
        self._look_until_s: float | None = time.monotonic() + duration_s

    def _advance(self) -> None:
        if self._look_until_s is not None:
            self.poll()
        if self._fitting:
            self._fit_a_while(self._fitting)
        elif self._look_until_s is not None:
            self._gather()
            if (
                self._scan.new_views >= self.settings.scene.views
                or time.monotonic() > self._look_until_s
            ):
                self._look_until_s, self._started_s = None, time.monotonic()
                self._fitting = self._scan.fitting(self._device) if self._scan.new_views else None
            if self._scene is None:
                self.report(*self._progress())

    def _progress(self) -> tuple[State, str]:
        if self._fitting:
            return State.SCANNING, f"{messages.FITTING} to {', '.join(self._scan.labels)}"
        if silence := self.silence():
            self._last_view_s = time.monotonic()  # or the first image would find the scan stalled
            return State.WAITING, silence
        have, wanted = self._scan.new_views, self.settings.scene.views
        if not self._problem and time.monotonic() - self._last_view_s > _STALLED_S:
            cause = (
                "; ".join(filter(None, (camera.obstacle() for camera in self.cameras)))
                or _NOTHING_NEW
            )
            return State.SCANNING, f"stalled at {have} of {wanted} views: {cause}"
        return (
            State.SCANNING,
            self._problem or f"{have * 4 // wanted * 25}% of {wanted} distinct views",
        )

    def _fit_a_while(self, fitting: Iterator[Scene | None]) -> None:
        """In slices, so that `rescan` and new goals are heard meanwhile."""
        until_s, scene = time.monotonic() + 2 * _PERIOD_S, None
        try:
            while scene is None and time.monotonic() < until_s:
                scene = next(fitting)
        except InputError as error:
            self._fitting = None
            self.get_logger().error(f"The fit failed: {error}")
            if self._scene is None:
                self.report(State.FAILED, f"the scan failed: {error}. Call rescan to try again")
        if scene:
            self._publish(scene)

    def _gather(self) -> None:
        for camera in self.cameras:
            self.count_unused(camera)
            try:
                while self._scan.new_views < self.settings.scene.views and (taken := camera.take()):
                    if taken[0] >= self._since_s:
                        self._add(*taken)
                        self._problem = ""
            except InputError as error:
                self._problem = f"a view from {camera.name} was dropped: {error}"
                self.complain(camera.name, error)

    def _add(self, time_s: float, view: View) -> None:
        labels = self._poses.names_in(view)
        for name in labels.keys() - self._asked_s.keys():
            self._asked_s[name] = time.monotonic()
            self.sense_object(name, self._poses.objects[name].add)
        view = self._poses.attach(time_s, view, labels)
        if self.settings.tracker and self._scene is None:
            # Its poses are the last scan's, and could put an origin far outside a new object.
            view = replace(view, T_base_objects={})
        for name, label in labels.items():
            if not self.settings.tracker and label not in view.T_base_objects:
                topic = self.resolve_topic_name(topics.OBJECT_POSE.format(name))
                waited_s = time.monotonic() - self._asked_s[name]
                require(waited_s < _DISCOVERY_S, f"no pose has come on {topic}")
                return
        before = self._scan.new_views
        self._scan.add(view, labels)
        if self._scan.new_views > before:
            self._last_view_s = time.monotonic()

    def _publish(self, scene: Scene) -> None:
        self._revision += 1
        self._scene, self._fitting = replace(scene, revision=self._revision), None
        self._models.publish(UInt8MultiArray(data=array.array("B", self._scene.to_bytes())))
        count = sum(len(model.centres) for model in scene.objects.values())
        self.get_logger().info(
            f"Fitted {count} Gaussians in {time.monotonic() - self._started_s:.1f} s."
        )
        self.report(State.IDLE)

    def _display(self) -> None:
        if self._scene and self._markers.get_subscription_count():
            workspace, table_z_m = self.settings.workspace, self._scene.table_z_m
            self._markers.publish(
                to_markers(self.header(self.now_s()), workspace, table_z_m, self._goal)
            )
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
        was_pushing = self._pushing
        status = messages.from_status(message)
        self._pushing, self._goal = status.state == State.PUSHING, status.goal
        if self._scene and self._pushing:  # a new scene would hold up the planner
            self._fitting = self._look_until_s = None
        elif self._scene and was_pushing and self.settings.scene.refine:
            self._look(_SECOND_LOOK_S)

    def _on_rescan(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._start_scan()
        response.success, response.message = True, "Scanning. The arm holds meanwhile."
        return response


NODE = SceneNode
