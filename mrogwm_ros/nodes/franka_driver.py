"""A real Panda or FR3 on the bridge's arm topics, through franky."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import franky
import numpy as np
from geometry_msgs.msg import PoseStamped, Vector3, Wrench, WrenchStamped
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from mrogwm_core.control import kinematics
from mrogwm_core.control.controller import State
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose, displacement
from mrogwm_ros import messages, qos, topics
from mrogwm_ros.arm_messages import trajectory_end
from mrogwm_ros.nodes.base import ReportingNode

_PERIOD_S = 0.02
_DYNAMICS = (0.25, 0.2, 0.02)  # shares of the robot's top speed, acceleration and jerk
_FURTHEST_M, _FURTHEST_RAD = 0.04, 0.25  # of a target from the arm: its tip, and any joint
_OLDEST_S = 0.25
_FAULTS = (
    franky.ControlException,
    franky.CommandException,
    franky.NetworkException,
    franky.ProtocolException,
    franky.InvalidOperationException,
    franky.IncompatibleVersionException,
    franky.RealtimeException,
)
_READY = (franky.RobotMode.Idle, franky.RobotMode.Move)


def _latching(method: Callable[..., None]) -> Callable[..., None]:
    """After a fault of the robot, nothing is sent to it until this node is started again."""

    @wraps(method)
    def guarded(node: "FrankaDriverNode", *args: Any) -> None:
        if not node.has_failed:
            try:
                method(node, *args)
            except _FAULTS as error:
                node.has_failed = True
                node.report(
                    State.FAILED,
                    f"the robot stopped: {error}. Recover it in Desk, and launch again",
                )

    return guarded


class FrankaDriverNode(ReportingNode):
    def __init__(self) -> None:
        super().__init__("franka_driver")
        address, self.has_failed = self.settings.robot_address, False
        require(address, "franka_driver needs robot_address. There is no default.")
        self._hand_to_tip_m = self.settings.tool.hand_to_tip_m
        self._q_rad = kinematics.REST_RAD
        kinematics.forward(self._q_rad, self._hand_to_tip_m)  # compiles
        try:
            self._robot = franky.Robot(address, realtime_config=franky.RealtimeConfig.Ignore)
            self._robot.relative_dynamics_factor = franky.RelativeDynamicsFactor(*_DYNAMICS)
        except _FAULTS as error:
            raise InputError(f"No robot answers at {address}: {error}") from error
        self._names = [f"{self.settings.arm.joint_prefix}joint{i}" for i in range(1, 8)]
        self._poses = self.publisher(PoseStamped, topics.ARM_POSE)
        self._joints = self.publisher(JointState, topics.JOINT_STATES)
        self._wrenches = self.publisher(WrenchStamped, topics.WRENCH)
        self._robot_time_s = -1.0
        self._publish_state()
        self.listen(PoseStamped, topics.TARGET_POSE, self.with_pose(self._on_target), qos.sensor(1))
        self.listen(JointTrajectory, topics.JOINT_TRAJECTORY, self._on_trajectory, qos.sensor(1))
        self.create_timer(_PERIOD_S, self._publish_state, clock=self.steady_clock)

    @_latching
    def close(self) -> None:
        self._robot.join_motion(1.0)  # each motion ends at rest, at its target

    @_latching
    def _publish_state(self) -> None:
        if not self._robot.is_in_control:
            self._robot.poll_motion()  # raises whatever ended the last motion
        state, header = self._robot.state, self.header(self.now_s())
        if state.time.to_sec() == self._robot_time_s:  # an old state must not get a new stamp
            return
        self._robot_time_s, self._q_rad = state.time.to_sec(), np.array(state.q)
        self._poses.publish(messages.to_pose_stamped(header, self._T_base_tool(self._q_rad)))
        position, velocity = self._q_rad.tolist(), state.dq.tolist()
        self._joints.publish(
            JointState(header=header, name=self._names, position=position, velocity=velocity)
        )
        x, y, z, *_ = state.O_F_ext_hat_K.tolist()
        self._wrenches.publish(
            WrenchStamped(header=header, wrench=Wrench(force=Vector3(x=x, y=y, z=z)))
        )
        if state.robot_mode in _READY:
            self.report(State.IDLE)
        else:
            self.report(State.WAITING, f"the robot is in the mode {state.robot_mode.name}")

    def _T_base_tool(self, q_rad: kinematics.Joints) -> Pose:
        return kinematics.forward(q_rad, self._hand_to_tip_m)[0]

    def _on_target(self, time_s: float, T_base_target: Pose) -> None:
        require(self.now_s() - time_s < _OLDEST_S, f"it is over {_OLDEST_S} s old")
        self._require_near(T_base_target)
        self._move(
            kinematics.inverse(T_base_target, self._q_rad, self._hand_to_tip_m, 3, self._q_rad)
        )

    def _on_trajectory(self, message: JointTrajectory) -> None:
        self._require_near(self._T_base_tool(q_rad := trajectory_end(message)))
        self._move(q_rad)

    def _require_near(self, T_base_target: Pose) -> None:
        far_m, turn_rad = displacement(self._T_base_tool(self._q_rad), T_base_target)
        require(
            far_m < _FURTHEST_M and turn_rad < _FURTHEST_RAD,
            f"it is {far_m:.3f} m and {turn_rad:.2f} rad from the tool",
        )

    @_latching
    def _move(self, q_rad: kinematics.Joints) -> None:
        require(
            np.abs(q_rad - self._q_rad).max() < _FURTHEST_RAD, "it is far from the joints' angles"
        )
        require(not self.settings.dry_run, "this is a dry run")
        # A simulation in this namespace publishes an arm of its own.
        require(
            self.has_one_source(topics.ARM_POSE), f"{topics.ARM_POSE} has more than one publisher"
        )
        self._robot.move(franky.JointMotion(q_rad), asynchronous=True)


NODE = FrankaDriverNode
