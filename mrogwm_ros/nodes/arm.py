"""The controller's link to the arm: its state comes in, and commands go out in the lab's form."""

import math
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import PoseStamped, WrenchStamped
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from mrogwm_core.control import kinematics
from mrogwm_core.control.joints import JointFollower
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Pose, invert
from mrogwm_ros import messages, topics
from mrogwm_ros.arm_messages import arm_joints, to_trajectory
from mrogwm_ros.nodes.base import BaseNode, PoseCallback


class Arm:
    def __init__(
        self, node: BaseNode, on_pose: PoseCallback, on_force: Callable[[float, float], None]
    ) -> None:
        self._node, self._on_pose, self._on_force = node, on_pose, on_force
        self._settings, self._hand_to_tip_m = node.settings.arm, node.settings.tool.hand_to_tip_m
        self._by_joints = self._settings.command == "joint_trajectory"
        self._T_arm_tool, self._follower = (
            self._settings.T_arm_tool(node.settings.tool),
            JointFollower(self._hand_to_tip_m),
        )
        self._joints: tuple[list[str], kinematics.Joints] = [], kinematics.REST_RAD
        if self._by_joints:
            kinematics.forward(kinematics.REST_RAD, self._hand_to_tip_m)  # compiles
            state, command, kind = topics.JOINT_STATES, topics.JOINT_TRAJECTORY, JointTrajectory
            node.sense(JointState, node.labs(state), self._on_joints)
        else:
            state, command, kind = topics.ARM_POSE, topics.TARGET_POSE, PoseStamped
            node.sense_poses(node.labs(state), self._on_arm_pose)
        node.sense(WrenchStamped, wrench := node.labs(topics.WRENCH), self._on_wrench)
        node.inputs[wrench].flows = topics.WRENCH in node.settings.lab.topics
        self.state_topics = {node.labs(state), wrench}
        self.command_topic = node.labs(command)
        # Every controller publishes tool/pose. A second graph here would share our goals and plans.
        self._exclusive = {
            *map(node.labs, (state, topics.ARM_POSE, command, topics.TOOL_POSE, topics.PATH))
        }
        # Even a silent publisher would make some controllers deaf to their real one.
        self._commands = None if node.settings.dry_run else node.publisher(kind, self.command_topic)

    def rivalry(self) -> str:
        """A second arm, commander, planner or graph, if there is one."""
        shared = [topic for topic in self._exclusive if self._node.count_publishers(topic) > 1]
        return f"{min(shared)} has more than one publisher" if shared else ""

    def send(self, T_base_target: Pose | None) -> None:
        if T_base_target is None or self._commands is None:
            self._follower.rest()
        elif self._by_joints:
            names, q_rad = self._joints
            self._commands.publish(
                to_trajectory(names, self._follower.follow(T_base_target, q_rad))
            )
        else:
            header, T_base_arm = (
                self._node.header(self._node.now_s()),
                T_base_target @ invert(self._T_arm_tool),
            )
            self._commands.publish(messages.to_pose_stamped(header, T_base_arm))

    def _on_arm_pose(self, time_s: float, T_base_arm: Pose) -> None:
        self._on_pose(time_s, T_base_arm @ self._T_arm_tool)

    def _on_joints(self, message: JointState) -> None:
        self._joints = arm_joints(message.name, message.position, self._settings.joint_prefix)
        T_base_tool = kinematics.forward(self._joints[1], self._hand_to_tip_m)[0]
        self._on_pose(self._node.time_of(message), T_base_tool)

    def _on_wrench(self, message: WrenchStamped) -> None:
        force = message.wrench.force
        force_n = math.hypot(force.x, force.y, force.z)
        require(np.isfinite(force_n), "the force is not finite")
        self._on_force(self._node.time_of(message), force_n)
