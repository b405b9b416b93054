"""The physics, with franka_ros2's topics at 1 kHz and a motion capture system's at 30 Hz."""

import gc
import os
import time
from array import array
from collections import deque
from contextlib import suppress
from pathlib import Path

import mujoco
import numpy as np
import rclpy
import tyro
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data as best_effort
from rclpy.signals import SignalHandlerOptions
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, Header, String
from trajectory_msgs.msg import JointTrajectory

from stand_in import bodies
from stand_in.controllers import JOINT_NAMES, Impedance, TrajectoryFollower

OBJECTS = ("first", "second", "third")
_STATE = "/franka_robot_state_broadcaster"
_WORLD, _WORLD_M = Rotation.from_euler("z", np.pi / 2), np.array([0.5, 0.2, 0.0])
_LATE_S, _NOISE_M, _NOISE_RAD = 0.1, 0.002, np.radians(1)
_BEHIND_S = 0.02
_SHOVES_N = {"shove": 18.0, "crash": 30.0}


class Lab(Node):
    """/lab/do takes an episode's number, or a fault: freeze, lose, skew, shove, crash or mend."""

    def __init__(self, meshes: list[Path], mocap: bool, may_slow: bool) -> None:
        super().__init__("franka")
        self._meshes, self._rng, self._may_slow = meshes, np.random.default_rng(0), may_slow
        self._pose = self.create_publisher(PoseStamped, f"{_STATE}/current_pose", best_effort)
        self._wrench = self.create_publisher(
            WrenchStamped, f"{_STATE}/external_wrench_in_base_frame", best_effort
        )
        self._joints = self.create_publisher(JointState, "/franka/joint_states", best_effort)
        self._truth = self.create_publisher(Float64MultiArray, "/lab/truth", 1)
        self._mocap = [
            self.create_publisher(PoseStamped, f"/vrpn_mocap/{name}/pose", best_effort)
            for name in (OBJECTS if mocap else ())
        ]
        self._late: deque[tuple[float, int, PoseStamped]] = deque()
        self._messages = PoseStamped(), WrenchStamped(), JointState(name=JOINT_NAMES[::-1])
        self.create_subscription(PoseStamped, "/target_pose", self._on_target, 1)
        self.create_subscription(
            JointTrajectory, "/fr3_arm_controller/joint_trajectory", self._on_trajectory, 1
        )
        self.create_subscription(String, "/lab/do", lambda message: self.do(message.data), 10)

    def do(self, order: str) -> None:
        self._fault = order
        if order.isdecimal():
            self._episode = episode = int(order)
            self._model = model = bodies.build(bodies.cast(self._meshes, episode), episode)
            self._data = data = mujoco.MjData(model)
            swing_rad = np.random.default_rng([episode, 2]).uniform(-0.4, 0.4)
            data.qpos[:7] = (swing_rad, 0.0, 0, -2.3, 0, 2.3, np.pi / 4 + swing_rad)
            mujoco.mj_forward(model, data)
            self._impedance = Impedance(model, data)
            self._follower: TrajectoryFollower | None = None
            self._hand = model.body("hand").id
            self._late.clear()
            self.started_s = time.time()
        self._data.xfrc_applied[self._hand, 2] = _SHOVES_N.get(order, 0.0)

    def _on_target(self, message: PoseStamped) -> None:
        p, q = message.pose.position, message.pose.orientation
        self._impedance.position = np.array([p.x, p.y, p.z])
        self._impedance.rotation = Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix()

    def _on_trajectory(self, message: JointTrajectory) -> None:
        self._follower = self._follower or TrajectoryFollower(self._data.qpos[:7])
        self._follower.take(self._data.time, message)

    def step(self) -> None:
        """One millisecond, once it is due."""
        data = self._data
        if (early_s := self.started_s + data.time - time.time()) > 0:
            time.sleep(early_s)
        elif self._may_slow:
            self.started_s += max(-early_s - _BEHIND_S, 0.0)
        follower = self._follower
        data.qfrc_applied[:7] = follower.torques(data) if follower else self._impedance.torques()
        mujoco.mj_step(self._model, data)
        now_s = self.started_s + data.time
        if self._fault != "freeze":
            self._publish_arm(now_s + 0.26 * (self._fault == "skew"))
        if round(data.time * 1000) % 33 == 0:
            truth = np.hstack([data.xpos, data.xquat]).ravel()
            self._truth.publish(Float64MultiArray(data=[self._episode, now_s, *truth.tolist()]))
            self._capture(now_s)
        while self._late and self._late[0][0] < now_s:
            _, index, message = self._late.popleft()
            self._mocap[index].publish(message)

    def _publish_arm(self, now_s: float) -> None:
        data, (pose, wrench, joints) = self._data, self._messages
        pose.header = wrench.header = joints.header = header(now_s, "fr3_link0")
        _fill(pose, data.site_xpos[0], data.xquat[self._hand])
        mujoco.mj_rnePostConstraint(self._model, data)
        force = wrench.wrench.force
        force.x, force.y, force.z = data.cfrc_ext[self._hand, 3:].tolist()
        joints.position = array("d", data.qpos[6::-1].tolist())
        self._pose.publish(pose)
        self._wrench.publish(wrench)
        self._joints.publish(joints)

    def _capture(self, now_s: float) -> None:
        for i in range(min(len(self._mocap), self._model.nbody - self._hand - 1)):
            body, rng = self._data.body(f"object{i}"), self._rng
            position = body.xpos + rng.normal(0, _NOISE_M, 3)
            turn = Rotation.from_rotvec(rng.normal(0, _NOISE_RAD, 3))
            turn = _WORLD.inv() * turn * Rotation.from_quat(body.xquat, scalar_first=True)
            message = PoseStamped(header=header(now_s, "world"))
            _fill(message, _WORLD.inv().apply(position - _WORLD_M), turn.as_quat(scalar_first=True))
            if self._fault != "lose":
                self._late.append((now_s + _LATE_S, i, message))


def header(time_s: float, frame: str) -> Header:
    made = Header(frame_id=frame)
    made.stamp.sec, made.stamp.nanosec = divmod(round(time_s * 1e9), 10**9)
    return made


def _fill(message: PoseStamped, position: np.ndarray, wxyz: np.ndarray) -> None:
    p, q = message.pose.position, message.pose.orientation
    (p.x, p.y, p.z), (q.w, q.x, q.y, q.z) = position.tolist(), wxyz.tolist()


def main(meshes: list[Path], first: int, mocap: bool, may_slow: bool) -> None:
    """With `may_slow`, a busy computer slows the physics instead of ageing the stamps."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    lab, executor = Lab(meshes, mocap, may_slow), SingleThreadedExecutor()
    executor.add_node(lab)
    lab.do(str(first))
    gc.freeze()  # a real arm has no pauses for collecting garbage
    if not may_slow:
        with suppress(PermissionError):  # nor does it wait for a core, where that is allowed
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    while True:
        for _ in range(8):
            lab.step()
        executor.spin_once(0)


if __name__ == "__main__":
    tyro.cli(main)
