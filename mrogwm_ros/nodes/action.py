"""Serves goals as an action. The controller still decides everything."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from mrogwm_msgs.action import Push
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mrogwm_core.control.controller import State, Status
from mrogwm_core.errors import InputError, require
from mrogwm_ros import messages, topics
from mrogwm_ros.goal_requests import GoalRequest
from mrogwm_ros.nodes.base import BaseNode

_SILENCE_S = 3.0  # of the controller, about a goal


@dataclass
class _Pursuit:
    handle: Any
    end: Future = field(default_factory=Future)  # gets the last status
    heard_s: float = field(default_factory=time.monotonic)
    began: bool = False
    stopping: bool = False


class ActionNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("action")
        self._pursuits: dict[str, _Pursuit] = {}
        self._requests = self.publisher(String, topics.REQUEST)
        self._stop = self.create_client(Trigger, "stop")
        self.listen(DiagnosticStatus, topics.STATUS, self._on_status)
        self.create_timer(0.05, self._watch, clock=self.steady_clock)
        self._server = ActionServer(
            self, Push, "push", self._pursue, cancel_callback=lambda _: CancelResponse.ACCEPT
        )

    async def _pursue(self, handle: Any) -> Push.Result:
        name = bytes(handle.goal_id.uuid).hex()
        try:
            self._requests.publish(
                String(data=self._request(name, handle.request).model_dump_json())
            )
            self._pursuits[name] = _Pursuit(handle)
            status = await self._pursuits[name].end
        except InputError as error:
            status = Status(State.FAILED, f"goal refused: {error}")
        self._pursuits.pop(name, None)
        success = status.state == State.SUCCEEDED
        (
            handle.succeed
            if success
            else handle.canceled
            if handle.is_cancel_requested
            else handle.abort
        )()
        return Push.Result(success=success, reason=status.reason, distance=_metres(status))

    def _request(self, name: str, goal: Push.Goal) -> GoalRequest:
        require(
            goal.task in ("push", "clear", "arrange"), "the task must be push, clear or arrange"
        )
        require(len(goal.objects) == len(goal.poses), "give one pose for each object")
        places = []
        for thing, pose in zip(goal.objects, goal.poses, strict=True):
            _, xy, R_base_object = messages.from_goal_pose(pose, thing, self.settings.base_frame)
            require(np.isfinite(xy).all(), f"the goal of {thing} is not a finite point")
            places.append(
                (
                    topics.to_token(thing),
                    xy,
                    None if R_base_object is None else R_base_object.tolist(),
                )
            )
        return GoalRequest(id=name, task=goal.task, places=places)

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = messages.from_status(message)
        about = {pair.key: pair.value for pair in message.values}.get("request")
        for name, pursuit in self._pursuits.items():
            if name == about:
                pursuit.began, pursuit.heard_s = True, time.monotonic()
                if status.state == State.PUSHING:
                    pursuit.handle.publish_feedback(Push.Feedback(distance=_metres(status)))
                else:
                    _finish(pursuit, status)
            elif pursuit.began:
                _finish(pursuit, Status(State.STOPPED, "a new goal came"))

    def _watch(self) -> None:
        for pursuit in self._pursuits.values():
            if pursuit.handle.is_cancel_requested and pursuit.began and not pursuit.stopping:
                pursuit.stopping = True
                self._stop.call_async(Trigger.Request())
            if time.monotonic() - pursuit.heard_s > _SILENCE_S and not self.settings.use_sim_time:
                _finish(pursuit, Status(State.FAILED, "the controller does not answer"))


def _finish(pursuit: _Pursuit, status: Status) -> None:
    if not pursuit.end.done():
        pursuit.end.set_result(status)


def _metres(status: Status) -> float:
    return np.nan if status.distance_m is None else status.distance_m


NODE = ActionNode
