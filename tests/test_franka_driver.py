"""The driver's node against franky-sim, a third party's FR3, on loopback."""

import re
import subprocess
import sys
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, WrenchStamped
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_ros import decoding, messages
from mrogwm_ros.arm_messages import to_trajectory

from graph_probe import LATCHED, Probe

DRIVER = [sys.executable, "-m", "mrogwm_ros", "franka_driver", "--ros-args", "-r", "__ns:=/driven"]


@pytest.fixture
def robot():
    command = [sys.executable, "-u", "-m", "franky_sim.run_server", "--simulator", "mujoco"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        # It takes a loopback address that is free, and says which.
        server.address = next(
            m[0] for line in server.stdout if (m := re.search(r"127[\d.]+", line))
        )
        yield server
        server.kill()


@pytest.fixture
def probe(robot):
    probe = Probe("driven")
    for kind, topic in [
        (PoseStamped, "pose"),
        (JointState, "joint_states"),
        (WrenchStamped, "wrench"),
    ]:
        probe.listen(kind, f"arm/{topic}", 10)
    probe.listen(DiagnosticStatus, "franka_driver/report", LATCHED)
    with subprocess.Popen([*DRIVER, "-p", f"robot_address:={robot.address}"]) as driver:
        yield probe
        driver.terminate()
    probe.close()
    assert driver.returncode == 0


def test_it_follows_both_forms_refuses_jumps_and_rivals_and_reports_a_lost_robot(robot, probe):
    targets = probe.node.create_publisher(PoseStamped, "arm/target_pose", 1)
    trajectories = probe.node.create_publisher(JointTrajectory, "arm/joint_trajectory", 1)
    probe.wait(lambda: probe.heard["arm/wrench"] and trajectories.get_subscription_count(), 90)
    start = decoding.from_pose_stamped(probe.heard["arm/pose"][-1], "panda_link0")

    def go(ys_m):
        for y_m in ys_m:
            target = yaw_pose(0.0, np.array([0, y_m, 0])) @ start
            targets.publish(messages.to_pose_stamped(messages.to_header(time.time(), ""), target))
            probe.spin(0.05)
        probe.spin(1.5)
        return probe.positions("arm/pose")[-1] - start[:3, 3]

    np.testing.assert_allclose(go(0.0025 * np.arange(1, 41)), (0, 0.1, 0), atol=0.003)
    np.testing.assert_allclose(go([0.2]), (0, 0.1, 0), atol=0.003)
    rival = probe.node.create_publisher(PoseStamped, "arm/pose", 1)
    probe.spin(1.0)
    np.testing.assert_allclose(go([0.12]), (0, 0.1, 0), atol=0.003)
    probe.node.destroy_publisher(rival)
    probe.spin(1.0)

    joints = probe.heard["arm/joint_states"][-1]
    q_rad = np.array(joints.position) + 0.03 * np.eye(7)[0]
    trajectories.publish(to_trajectory(joints.name, q_rad))
    probe.wait(lambda: abs(probe.heard["arm/joint_states"][-1].position[0] - q_rad[0]) < 0.005, 20)

    robot.kill()
    probe.wait(lambda: probe.heard["franka_driver/report"][-1].message == "failed", 30)


def test_it_has_no_default_address():
    ended = subprocess.run(DRIVER, capture_output=True, text=True)
    assert (ended.returncode, "needs robot_address" in ended.stderr) == (2, True)
