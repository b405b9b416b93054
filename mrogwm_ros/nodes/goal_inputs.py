"""The ways in which a goal reaches the controller: topics, services, clicks and the action."""

import re
from collections.abc import Callable
from functools import partial

from geometry_msgs.msg import PointStamped, PoseStamped
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mrogwm_core.control.controller import REPEAT_S, Controller, State, Status
from mrogwm_core.control.goals import Goal, Wish
from mrogwm_core.errors import InputError, require
from mrogwm_core.scene.settings import MAX_OBJECTS
from mrogwm_ros import decoding, messages, topics
from mrogwm_ros.goal_requests import GoalRequest
from mrogwm_ros.nodes.base import BaseNode

_ON_IT_M = 0.01  # a click this near an object picks it


class GoalInputs:
    def __init__(
        self,
        node: BaseNode,
        controller: Controller,
        now_s: Callable[[], float],
        announce: Callable[[], Status],
    ) -> None:
        self._node, self._controller = node, controller
        self._now_s, self._announce = now_s, announce
        self._staged: dict[str, PoseStamped] = {}
        self._picked: str | None = None
        self.request_id = ""  # of the action's goal, for as long as the status is about it
        node.create_service(Trigger, "clear", partial(self._serve, self._clear))
        node.create_service(Trigger, "arrange", partial(self._serve, self._arrange))
        # All are volatile, so that an old latched goal never starts a motion.
        self._listen(PointStamped, node.labs(topics.CLICKED_POINT), self._on_click)
        self._listen(String, topics.REQUEST, self._on_request)
        node.create_timer(0.25, self._find_goal_topics)

    def listen_for(self, name: str) -> None:
        self._listen(PointStamped, topics.OBJECT_GOAL.format(name), partial(self._on_point, name))
        stage = partial(self._staged.__setitem__, name)
        self._node.listen(PoseStamped, topics.OBJECT_GOAL_POSE.format(name), stage)

    def _listen(self, kind: type, topic: str, take: Callable[..., None]) -> None:
        self._node.listen(kind, topic, lambda message: self._try(partial(take, message)))

    def _serve(
        self, take: Callable[[], None], _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        status = self._try(take)
        response.success, response.message = status.state == State.PUSHING, str(status)
        return response

    def _try(self, take: Callable[[], None]) -> Status:
        try:
            take()
        except InputError as error:
            self._controller.halt(State.FAILED, f"goal refused: {error}")
        return self._announce()

    def _find_goal_topics(self) -> None:
        """Any name is listened to, so that a goal for an unknown object gets an answer."""
        goals = topics.OBJECT_GOAL.format("([^/]+)")
        pattern = f"{self._node.get_namespace().rstrip('/')}/{goals}(_pose)?"
        found = [re.fullmatch(pattern, name) for name, _ in self._node.get_topic_names_and_types()]
        for match in [*filter(None, found)][: 8 * MAX_OBJECTS]:
            self.listen_for(match[1])

    def _on_point(self, name: str, message: PointStamped) -> None:
        decoding.require_frame(message.header, self._node.settings.base_frame)
        goal = Goal.push(name, (message.point.x, message.point.y))
        if self._controller.set_goal(self._now_s(), goal):
            self.request_id = ""
        else:
            self._node.get_logger().info(
                f"Ignoring a repeated goal. It counts as new after {REPEAT_S:g} s of silence.",
                throttle_duration_sec=10.0,
            )

    def _on_click(self, message: PointStamped) -> None:
        """A click on an object picks it. Any other is a goal for that one, or for the nearest."""
        decoding.require_frame(message.header, self._node.settings.base_frame)
        name, gap_m = self._controller.nearest_object((message.point.x, message.point.y))
        if gap_m < _ON_IT_M:
            self._picked = name
            self._node.get_logger().info(f"Picked {name}. Now click where it should go.")
        else:
            name, self._picked = self._picked or name, None
            self._on_point(name, message)

    def _on_request(self, message: String) -> None:
        request = GoalRequest.from_json(message.data)
        self.request_id, wishes = request.id, request.wishes()
        if request.task == "clear":
            self._controller.clear(self._now_s())
        elif request.task == "arrange":
            self._controller.arrange(self._now_s(), wishes)
        else:
            require(len(wishes) == 1, "a push takes one object and one pose")
            self._controller.start(self._now_s(), partial(Goal.push, *wishes[0][:2]))

    def _clear(self) -> None:
        self.request_id = ""
        self._controller.clear(self._now_s())

    def _arrange(self) -> None:
        """Uses up the staged poses, so that none lingers into a later arrangement."""
        staged, self.request_id = self._staged.copy(), ""
        self._staged.clear()
        require(staged, "no pose is staged on objects/<name>/goal_pose")
        self._controller.arrange(self._now_s(), [self._wish(*item) for item in staged.items()])

    def _wish(self, name: str, message: PoseStamped) -> Wish:
        try:
            return messages.from_goal_pose(message, name, self._node.settings.base_frame)
        except InputError as error:
            raise InputError(f"in the goal pose of {name}, {error}") from error
