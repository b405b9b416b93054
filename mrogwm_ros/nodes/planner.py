"""Replans at 2 Hz for the goal that the controller's status names."""

import math
import time
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseArray
from nav_msgs.msg import Path
from rclpy.publisher import Publisher

from mrogwm_core.control.controller import State
from mrogwm_core.control.goals import Goal
from mrogwm_core.devices import use_one_thread
from mrogwm_core.dynamics.transformer.network import Transformer
from mrogwm_core.dynamics.weights import Network, load_network
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import Pose, make_pose
from mrogwm_core.planning.observer import Observer
from mrogwm_core.planning.planner import Plan, Planner
from mrogwm_core.planning.rehearsal import rehearse
from mrogwm_core.planning.stalls import GaveUp
from mrogwm_core.scene.model import Scene
from mrogwm_ros import messages, qos, topics
from mrogwm_ros.nodes.base import ReportingNode

_POLL_S, _QUEUE = 0.1, 32  # the queue holds the poses that arrive while we plan
_PREPARING = "the planner is preparing (a first run compiles)"


class PlannerNode(ReportingNode):
    def __init__(self) -> None:
        super().__init__("planner")
        use_one_thread()
        self._observer = Observer()
        self._network: Network | None = None
        self._scene: Scene | None = None
        self._planner: Planner | None = None
        self._goal: Goal | None = None
        self._keypoints = self.publisher(PoseArray, topics.KEYPOINTS)
        self._paths = self.publisher(Path, topics.PATH)
        self._costs = self.publisher(DiagnosticStatus, topics.COSTS)
        self._futures: dict[str, Publisher] = {}
        self.listen_to_scene(self._on_scene)
        self.listen(DiagnosticStatus, topics.STATUS, self._on_status, qos.LATCHED)
        self.sense_poses(topics.TOOL_POSE, self._observer.tool.add, _QUEUE)
        self.sense_poses(topics.TOOL_TARGET, self._observer.observe_target, _QUEUE)
        self.expect_silence(topics.TOOL_TARGET)
        self.create_timer(_POLL_S, self.poll, clock=self.steady_clock)
        self._timer = self.create_timer(1 / self.settings.planner.rate_hz, self._tick)

    def _tick(self) -> None:
        self.poll()
        if self._planner is None:
            self._prepare()
        elif self._goal:
            self._replan(self._planner, self._goal)

    def _replan(self, planner: Planner, goal: Goal) -> None:
        try:
            seen = self._observer.at(self.now_s(), planner.names)
        except InputError as error:  # the controller holds once the last plan expires
            self.get_logger().error(f"Cannot plan: {error}", throttle_duration_sec=5.0)
            return
        try:
            budget_s = math.inf if self.settings.pause_clock else self.settings.planner.budget_s
            self._publish(planner.plan(seen, goal, budget_s), seen.T_base_tool)
        except (GaveUp, InputError) as error:  # the controller fails the goal with this reason
            self.report(State.FAILED, str(error))

    def _prepare(self) -> None:
        """Tried again at each tick, so that mending the weights file needs no restart."""
        settings = self.settings
        try:
            if self._network is None:
                self._network = load_network(settings.model, settings.device)
                self.report(State.WAITING, _PREPARING)
                rehearse(self._network)
            if self._scene is None:
                self.report(State.WAITING, "the planner has no scene yet")
                return
            if not self._was_ready:  # a refined scene must not turn goals away
                self.report(State.WAITING, _PREPARING)
            started_s = time.perf_counter()
            planner = Planner(
                self._network,
                self._scene,
                settings.workspace,
                settings.planner,
                settings.seed,
                settings.rules,
            )
        except InputError as error:
            self.report(State.FAILED, str(error))
            return
        self.get_logger().info(f"Ready after {time.perf_counter() - started_s:.1f} s.")
        if isinstance(self._network, Transformer) and not settings.pause_clock:
            self.get_logger().warning(
                "The transformer's plans may expire before they are made. "
                "In simulation, set pause_clock:=true."
            )
        self._planner = planner
        self.report(State.IDLE)

    def _publish(self, plan: Plan, T_base_tool: Pose) -> None:
        path, R_base_tool = plan.path, T_base_tool[:3, :3]
        header = self.header(path.stamp_s)
        self._paths.publish(
            messages.to_path(header, path.times_s, make_pose(R_base_tool, path.p_base_tips))
        )
        self._keypoints.publish(
            PoseArray(
                header=header, poses=messages.to_poses(make_pose(R_base_tool, plan.keypoints))
            )
        )
        self._costs.publish(messages.to_costs(plan.pushed, plan.cost_shares))
        for name, T_base_object in plan.T_base_objects.items():
            if self._futures[name].get_subscription_count():
                self._futures[name].publish(
                    messages.to_path(header, path.times_s[1:], T_base_object)
                )

    def _on_object(self, name: str, time_s: float, T_base_object: Pose) -> None:
        self._observer.objects[name].add(time_s, T_base_object)

    def _on_scene(self, scene: Scene) -> None:
        self._scene = scene
        self._planner = None
        for name in self._scene.objects.keys() - self._futures.keys():
            self.sense_object(name, partial(self._on_object, name), _QUEUE)
            self._futures[name] = self.publisher(Path, topics.OBJECT_PLAN.format(name))
        self._prepare()

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = messages.from_status(message)
        goal = status.goal if status.state == State.PUSHING else None
        if goal != self._goal:
            self._goal = goal
            if self._planner:
                self._planner.forget()
                self.report(State.IDLE)
            self._timer.reset()
            self._tick()


NODE = PlannerNode
