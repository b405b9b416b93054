import contextlib

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from mrogwm_core.control.controller import State, Status
from mrogwm_core.control.goals import Goal, Place, Wish
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.camera import Pinhole, look_at
from mrogwm_core.geometry.poses import invert, make_pose, transform, yaw_pose
from mrogwm_core.scene.views import View
from mrogwm_ros import decoding, messages, topics
from mrogwm_ros.cameras import CameraInput
from mrogwm_sim.cameras import RayCaster
from mrogwm_sim.objects import Shape

from solids import HALF_M, box_distance_m


def wire(message):
    return deserialize_message(serialize_message(message), type(message))


def padded_image(pixels, encoding):
    rows = np.pad(
        pixels.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, 8)), constant_values=7
    )
    height, width = pixels.shape[:2]
    big = int(pixels.dtype.byteorder == ">")
    return Image(
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=big,
        step=rows.shape[1],
        data=rows.tobytes(),
    )


@pytest.mark.parametrize(
    ("encoding", "dtype", "row"),
    [
        ("16UC1", "<u2", [750, 0, 65535, 0, 0]),
        ("mono16", ">u2", [750, 0, 0, 0, 0]),
        ("32FC1", "<f4", [0.75, 0, np.nan, np.inf, -np.inf]),
    ],
)
def test_depth_comes_out_in_metres_with_invalid_pixels_at_zero(encoding, dtype, row):
    depth_m = decoding.depth_m_from(padded_image(np.array([row, row], dtype), encoding))
    np.testing.assert_allclose(depth_m, [[0.75, 0, 0, 0, 0]] * 2, rtol=1e-6)


def test_a_pixel_goes_to_its_point():
    depth = np.zeros((480, 640), np.uint16)
    depth[240, 420] = 750
    depth_m = decoding.depth_m_from(padded_image(depth, "16UC1"))
    view = View(Pinhole(640, 480, 500, 500, 320, 240), np.eye(4), depth, depth_m, depth)
    np.testing.assert_allclose(view.p_base(depth_m > 0), [[0.15, 0, 0.75]], atol=1e-6)


def test_float_depth_in_millimetres_is_refused_with_a_hint():
    with pytest.raises(InputError, match="unit"):
        decoding.depth_m_from(padded_image(np.full((4, 4), 750, np.float32), "32FC1"))


@pytest.mark.parametrize(
    ("encoding", "pixel"), [("rgb8", [1, 2, 3]), ("bgr8", [3, 2, 1]), ("bgra8", [3, 2, 1, 9])]
)
def test_colour_comes_out_as_rgb(encoding, pixel):
    assert decoding.rgb_from(padded_image(np.array([[pixel]], np.uint8), encoding)).tolist() == [
        [[1, 2, 3]]
    ]


@given(
    *[st.integers(0, 4)] * 2,
    st.integers(0, 9),
    st.binary(max_size=18),
    st.sampled_from(["mono16", "mono8", "x"]),
)
def test_any_image_gives_its_pixels_or_a_message(height, width, step, data, encoding):
    message = Image(height=height, width=width, step=step, encoding=encoding, data=data)
    with contextlib.suppress(InputError):
        assert decoding.labels_from(message).shape == (height, width)


def test_published_depth_intrinsics_and_pose_put_a_cubes_pixels_on_the_cube():
    mesh = trimesh.creation.box(2 * HALF_M)
    T_base_box = yaw_pose(0.5, np.array([0.68, -0.07, 0.02]))
    T_base_camera = look_at(np.array([0.3, 0.2, 0.35]), np.array([0.615, 0, 0]))
    view = RayCaster([Shape("box", mesh, ())]).render(
        Pinhole(320, 200, 250, 260, 150, 110), T_base_camera, T_base_box[None]
    )
    header, camera = messages.to_header(10.0, "base"), CameraInput("camera")
    camera.add(topics.CAMERA_INFO, wire(messages.to_camera_info(header, view.camera)))
    camera.add(topics.COLOUR, wire(messages.to_image(header, view.rgb, "rgb8")))
    camera.add(
        topics.DEPTH, wire(messages.to_image(header, np.round(view.depth_m * 1000), "16UC1"))
    )
    camera.add(topics.MASK, wire(messages.to_image(header, view.labels, "mono8")))
    assert camera.silent_topics() == ["camera/pose"]
    camera.add_pose(9.9, T_base_camera)
    assert camera.take() is None  # the image waits for a pose that is as new as it is
    camera.add_pose(
        10.03,
        decoding.from_pose_stamped(wire(messages.to_pose_stamped(header, T_base_camera)), "base"),
    )
    _, received = camera.take()
    assert (
        np.abs(
            box_distance_m(transform(invert(T_base_box), received.p_base(received.labels == 1)))
        ).max()
        < 0.001
    )
    assert camera.take() is None
    for time_s in (10.04, 10.05, 10.06):
        camera.add(
            topics.MASK, messages.to_image(messages.to_header(time_s, ""), view.labels, "mono8")
        )
    assert camera.take() is None
    assert "camera/color/image_raw is within" in camera.obstacle()


def test_a_path_keeps_its_times_and_points_and_needs_the_base_frame():
    times_s = 1.8e9 + np.array([0.25, 0.4])
    tips = np.array([[0.5, 0.1, 0.02], [0.51, 0.1, 0.02]])
    message = wire(
        messages.to_path(messages.to_header(1.8e9, "base"), times_s, make_pose(np.eye(3), tips))
    )
    path = messages.from_path(message, "base", offset_s=-1.8e9)
    np.testing.assert_allclose([path.stamp_s, *path.times_s], [0, 0.25, 0.4], atol=1e-6)
    np.testing.assert_array_equal(path.p_base_tips, tips)
    with pytest.raises(InputError, match=r"'base'.*'fr3_link0'"):
        messages.from_path(message, "fr3_link0")


@pytest.mark.parametrize(
    "goal",
    [
        Goal.push("cup", (0.1 + 0.2, -1 / 3)),
        Goal.clear(["cup", "pen"], 0.2),
        Goal.arrange([Place("cup", (0.5, 0.1), 0.02, 1 / 3, (0.6, 0.8, 0.0))]),
    ],
)
def test_a_status_carries_the_goal_exactly(goal):
    status = Status(State.PUSHING, "", goal, 0.25)
    assert messages.from_status(wire(messages.to_status("mrogwm", status))) == status


def test_a_goal_pose_has_a_yaw_unless_its_quaternion_is_zero():
    def sent(R_base_object):
        wish = Wish("cup", (0.5, 0.1), R_base_object)
        message = wire(messages.to_goal_pose(messages.to_header(1.0, "base"), wish))
        return messages.from_goal_pose(message, "cup", "base")

    assert sent(None) == Wish("cup", (0.5, 0.1))
    turn = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
    np.testing.assert_allclose(sent(turn).R_base_object, turn, atol=1e-12)


def test_late_masks_of_single_objects_make_one_label_image_and_unused_ones_are_counted():
    camera, shape = CameraInput("eye", {"mug": 7, "pen": 3}), (4, 6)
    camera.add(topics.CAMERA_INFO, messages.to_camera_info(Header(), Pinhole(6, 4, 5, 5, 3, 2)))

    def add(topic, time_s, pixels, encoding):
        camera.add(topic, messages.to_image(messages.to_header(time_s, ""), pixels, encoding))

    def frame(time_s, masks_s):
        add(topics.COLOUR, time_s, np.zeros((*shape, 3)), "rgb8")
        add(topics.DEPTH, time_s, np.full(shape, 700), "16UC1")
        add("{}/masks/mug", masks_s, 255 * np.eye(*shape), "mono8")
        add("{}/masks/pen", masks_s, np.eye(*shape, k=2), "mono8")

    for tick in range(13):
        camera.add_pose(10 + tick / 30, np.eye(4))
        frame(10 + tick / 30, 9.6 + tick / 30)
    time_s, view = camera.take()
    assert time_s == pytest.approx(10.0)
    np.testing.assert_array_equal(view.labels, 7 * np.eye(*shape) + 3 * np.eye(*shape, k=2))
    for tick in range(35):  # the camera's pose has stopped
        frame(11 + tick / 30, 11 + tick / 30)
    assert (camera.take(), camera.pop_unused()) == (None, 5)
    with pytest.raises(InputError, match="the limit is"):
        camera.add(topics.COLOUR, Image(height=5000, width=5000))
