"""The simulator's one goal, sent as a user would send it."""

from collections.abc import Mapping

from geometry_msgs.msg import Point, PointStamped, PoseStamped
from std_srvs.srv import Trigger

from mrogwm_core.control.goals import Place
from mrogwm_ros import messages, qos, topics
from mrogwm_ros.nodes.base import BaseNode
from mrogwm_sim.episodes import Episode

_STAGING_S = 0.5  # for the poses to arrive before the call


class DemoGoal:
    def __init__(self, node: BaseNode, episode: Episode, names: Mapping[str, str]) -> None:
        """`names` gives each of the episode's objects its name in topics."""
        self._node, self._episode, self._sent = node, episode, False
        pushing = episode.goal.task == "push"
        kind, topic = (
            (PointStamped, topics.OBJECT_GOAL)
            if pushing
            else (PoseStamped, topics.OBJECT_GOAL_POSE)
        )
        self._publishers = {
            aim.name: node.publisher(kind, topic.format(names[aim.name]), qos.LATCHED)
            for aim in episode.goal.aims
            if isinstance(aim, Place)
        }
        self._client = None if pushing else node.create_client(Trigger, episode.goal.task)

    def send_once(self) -> None:
        node, episode = self._node, self._episode
        heard = all(publisher.get_subscription_count() for publisher in self._publishers.values())
        if self._sent or not heard or (self._client and not self._client.service_is_ready()):
            return
        self._sent, header = True, node.header(node.now_s())
        if self._client:
            for wish in episode.wishes:
                self._publishers[wish.name].publish(messages.to_goal_pose(header, wish))
            self._timer = node.create_timer(_STAGING_S, self._call)
        elif isinstance(aim := episode.goal.aims[0], Place):
            (x, y), publisher = aim.xy_base, self._publishers[aim.name]
            node.get_logger().info(
                f"Sending the demo goal ({x:.3f}, {y:.3f}) on {publisher.topic_name}."
            )
            publisher.publish(PointStamped(header=header, point=Point(x=x, y=y)))

    def _call(self) -> None:
        self._timer.cancel()
        if self._client:
            self._node.get_logger().info(f"Calling {self._episode.goal.task}, as a demo.")
            self._client.call_async(Trigger.Request())
