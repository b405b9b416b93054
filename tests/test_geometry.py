import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from mrogwm_core.control import kinematics
from mrogwm_core.errors import InputError
from mrogwm_core.geometry import poses, vectors
from mrogwm_core.geometry.camera import Pinhole, look_at
from mrogwm_core.geometry.tracks import PoseTrack

seeds = st.integers(0, 2**32)


def random_pose(rng):
    return poses.make_pose(
        Rotation.from_rotvec(rng.uniform(-0.8, 0.8, 3)).as_matrix(), rng.normal(size=3)
    )


@given(seeds)
def test_invert_is_the_matrix_inverse(seed):
    T = random_pose(np.random.default_rng(seed))
    np.testing.assert_allclose(poses.invert(T), np.linalg.inv(T), atol=1e-12)


@given(seeds)
def test_motion_agrees_with_scipy_and_move_undoes_it(seed):
    rng = np.random.default_rng(seed)
    before, after, pivot = random_pose(rng), random_pose(rng), tuple(rng.normal(size=3))
    shift, turn = vectors.motion(before, after, pivot)
    expected = Rotation.from_matrix(after[:3, :3] @ before[:3, :3].T)
    np.testing.assert_allclose(turn, expected.as_rotvec(), atol=1e-9)
    assert poses.displacement(before, after)[1] == pytest.approx(expected.magnitude())
    vectors.move(before, pivot, shift, turn)
    np.testing.assert_allclose(before, after, atol=1e-9)


def test_quaternions_are_xyzw():
    quarter_turn_about_z = np.array([0, 0, np.sqrt(0.5), np.sqrt(0.5)])
    T = poses.pose_from_xyzw(np.array([1.0, 2.0, 3.0]), quarter_turn_about_z)
    np.testing.assert_allclose(poses.transform(T, np.array([1.0, 0, 0])), [1, 3, 3])


@pytest.mark.parametrize(
    ("position", "quaternion"),
    [([np.nan, 0, 0], [0, 0, 0, 1]), ([0, 0, 0], [0, 0, 0, 0]), ([0, 0, 0], [np.inf, 0, 0, 1])],
)
def test_what_is_not_a_pose_is_refused(position, quaternion):
    with pytest.raises(InputError):
        poses.pose_from_xyzw(np.array(position, float), np.array(quaternion, float))


def test_a_camera_sees_its_target_in_the_middle_and_up_at_the_top():
    camera, target = Pinhole.from_fov(64, 48, 90), np.array([0.6, 0.1, 0.0])
    T_camera_base = poses.invert(look_at(np.array([0.2, -0.2, 0.3]), target))
    middle, above = camera.project(
        poses.transform(T_camera_base, target + np.array([[0, 0, 0], [0, 0, 0.1]]))
    )
    np.testing.assert_allclose(middle, [31.5, 23.5])
    assert above[1] < middle[1]


@given(seeds, st.floats(-1, 2))
def test_a_track_interpolates_like_slerp_and_holds_its_ends(seed, time_s):
    rng, track = np.random.default_rng(seed), PoseTrack()
    ends = np.array([random_pose(rng), random_pose(rng)])
    track.add(0.0, ends[0])
    track.add(1.0, ends[1])
    share = np.clip(time_s, 0, 1)
    R = Slerp([0, 1], Rotation.from_matrix(ends[:, :3, :3]))(share).as_matrix()
    expected = poses.make_pose(R, (1 - share) * ends[0, :3, 3] + share * ends[1, :3, 3])
    np.testing.assert_allclose(track.at(time_s), expected, atol=1e-9)


def test_forward_kinematics_put_frankas_start_pose_where_its_data_sheet_does():
    q_rad = np.pi * np.array([0, -1 / 4, 0, -3 / 4, 0, 1 / 2, 1 / 4])
    T_base_tool, _ = kinematics.forward(q_rad, 0.1034)
    np.testing.assert_allclose(T_base_tool[:3, 3], [0.3069, 0, 0.4869], atol=1e-4)
    np.testing.assert_allclose(T_base_tool[:3, :3], kinematics.R_BASE_TOOL_DOWN, atol=1e-9)


@given(st.floats(0.35, 0.7), st.floats(-0.3, 0.3), st.floats(0.0, 0.2))
def test_inverse_kinematics_reach_the_table(x, y, z):
    goal = poses.make_pose(kinematics.R_BASE_TOOL_DOWN, np.array([x, y, z]))
    q_rad = kinematics.inverse(goal, kinematics.REST_RAD, 0.15, steps=40)
    np.testing.assert_allclose(kinematics.forward(q_rad, 0.15)[0], goal, atol=3e-4)
