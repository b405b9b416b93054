"""Publishes the objects' poses, for labs that have no pose estimator."""

from geometry_msgs.msg import PoseStamped
from rclpy.publisher import Publisher

from mrogwm_core.control.controller import State
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.tracks import PoseTrack
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.views import View
from mrogwm_core.tracking.tracker import Tracker
from mrogwm_ros import messages, topics
from mrogwm_ros.nodes.watching import WatchingNode

_PERIOD_S = 0.05
_TOGETHER_S = 0.05  # views further apart in time would smear a moving object


class TrackerNode(WatchingNode):
    def __init__(self) -> None:
        super().__init__("tracker")
        self._scene: Scene | None = None  # until the tracker has been made for it
        self._tracker: Tracker | None = None
        self._frames: list[bytes] = []
        self._tool, self._time_s = PoseTrack(), 0.0
        self._publishers_by_name: dict[str, Publisher] = {}
        self.listen_to_scene(self._on_scene)
        self.sense_poses(topics.TOOL_POSE, self._tool.add, 5)
        self.create_timer(_PERIOD_S, self._tick)
        self.report(State.WAITING, "the tracker has no scene yet")

    def _on_scene(self, scene: Scene) -> None:
        self._scene, known = scene, self._frames
        self._frames = [model.T_base_object.tobytes() for model in scene.objects.values()]
        if self._frames != known:  # until then, the last poses are in the old scan's frames
            self.report(State.WAITING, "the tracker is taking up a new scan")

    def _tick(self) -> None:
        self.poll()
        try:
            if self._scene:
                self._prepare(self._scene)
        except InputError as error:
            self.report(State.FAILED, str(error))
            return
        if self._tracker:
            self._track(self._tracker)

    def _prepare(self, scene: Scene) -> None:
        labels = {name: self.settings.object_label(name) for name in scene.objects}
        self._tracker = Tracker(load_network(self.settings.model), scene, labels, self._tracker)
        self._scene = None
        for name in labels.keys() - self._publishers_by_name.keys():
            self._publishers_by_name[name] = self.publisher(
                PoseStamped, topics.OBJECT_POSE.format(name)
            )

    def _track(self, tracker: Tracker) -> None:
        taken: list[tuple[float, View]] = []
        for camera in self.cameras:
            try:
                taken += filter(None, [camera.take(newest=True)])
                self.count_unused(camera)
            except InputError as error:
                self.complain(camera.name, error)
        if (
            not taken
            or (time_s := max(t for t, _ in taken)) < self._time_s - _TOGETHER_S < time_s + 1.0
        ):
            return
        self._time_s, views = time_s, [view for t, view in taken if t > time_s - _TOGETHER_S]
        tracker.update(time_s, views, self._tool.at(time_s) if self._tool else None)
        for name, T_base_object in tracker.poses.items():
            self._publishers_by_name[name].publish(
                messages.to_pose_stamped(self.header(time_s), T_base_object)
            )
        lost = "; ".join(f"{name} is lost: {reason}" for name, reason in tracker.lost.items())
        self.report(State.WAITING if lost else State.IDLE, lost)


NODE = TrackerNode
