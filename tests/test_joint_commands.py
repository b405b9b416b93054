"""Joint trajectories, as a controller with Jazzy's rules plays them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrogwm_core.control import kinematics
from mrogwm_core.control.joints import JointFollower
from mrogwm_core.control.paths import eased
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_ros.arm_messages import arm_joints, to_trajectory
from mrogwm_sim.world import upright_tool

from stand_in.controllers import JOINT_NAMES, TrajectoryFollower

# The lower of the Panda's and the FR3's.
SPEEDS = np.array([2.175] * 4 + [2.61] * 3)
ACCELERATIONS = np.array([10, 7.5, 10, 10, 10, 10, 10])
JERKS = np.array([5000, 3750, 5000, 5000, 5000, 5000, 5000])


def play(start, steps_m):
    """The joints at 1 kHz, and the last target."""
    tip, step_m = np.array(start), np.zeros(3)
    q_rad = kinematics.inverse(upright_tool(tip), kinematics.REST_RAD, 0.15, steps=40)
    ours, theirs, samples = JointFollower(0.15), TrajectoryFollower(q_rad), []
    for tick, wanted_m in enumerate([np.zeros(3), *steps_m, *[None] * 5]):
        if wanted_m is not None:
            step_m = eased(Workspace().clip(tip + wanted_m) - tip, step_m, 0.00375)
            tip = tip + step_m
            message = to_trajectory(JOINT_NAMES, ours.follow(upright_tool(tip), q_rad))
            assert theirs.take(1000.2 + 0.05 * tick, message)  # on a clock of its own
        samples.append(theirs.desired(1000.2 + 0.05 * tick + np.arange(50) / 1000)[0])
    return np.vstack(samples), tip


@settings(max_examples=25)
@given(st.floats(0.3, 0.8), st.floats(0, 7), st.lists(st.integers(1, 12), min_size=2, max_size=4))
def test_reversals_and_a_sudden_end_stay_within_both_robots_limits(x, angle, legs):
    stride_m = 0.0025 * np.array([np.cos(angle), np.sin(angle), 0])
    q_rad, _ = play(
        (x, 0.0, 0.01), [(-1) ** i * stride_m for i, n in enumerate(legs) for _ in range(n)]
    )
    assert ((q_rad >= kinematics.LOWER_RAD - 1e-9) & (q_rad <= kinematics.UPPER_RAD + 1e-9)).all()
    for order, limits in enumerate((SPEEDS, ACCELERATIONS, JERKS), start=1):
        assert (np.abs(np.diff(q_rad, order, axis=0)).max(axis=0) * 1000**order < limits).all()


def test_the_tip_stays_level_and_ends_at_the_last_target():
    q_rad, tip = play((0.5, -0.1, 0.01), [np.array([0.0015, 0.002, 0])] * 60)
    tips = np.array([kinematics.forward(q, 0.15)[0][:3, 3] for q in q_rad[::25]])
    np.testing.assert_allclose(tips[-1], tip, atol=3e-4)
    np.testing.assert_allclose(tips[:, 2], 0.01, atol=3e-4)


def test_an_elbow_that_is_out_to_one_side_stays_there():
    start_rad, follower = np.array([1.12, 0.61, -1.06, -2.33, 0.9, 2.45, 0.17]), JointFollower(0.15)
    target = kinematics.forward(start_rad, 0.15)[0]
    for tick in range(41):
        q_rad = follower.follow(
            yaw_pose(0.0, np.array([tick % 2 * 0.002, 0, 0])) @ target, start_rad
        )
    assert np.abs(q_rad - start_rad).max() < 0.005


def test_joints_are_found_by_name_among_fingers_and_a_second_arm():
    names = ["a_finger_joint1", *(f"{arm}_joint{i}" for arm in "ab" for i in range(7, 0, -1))]
    found, q_rad = arm_joints(names, np.arange(15) / 10, "a_")
    assert (found[0], q_rad[0], q_rad[6]) == ("a_joint1", 0.7, 0.1)
    with pytest.raises(InputError, match="joint_prefix"):
        arm_joints(names, np.zeros(15))
