"""To and from standard messages. Whatever comes in is checked, and refused with its cause."""

import array
import math
from collections.abc import Iterable, Mapping

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs import msg as geometry
from nav_msgs.msg import Path
from pydantic import TypeAdapter
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header, UInt8MultiArray

from mrogwm_core.control.controller import State, Status
from mrogwm_core.control.goals import Goal, Place, Wish
from mrogwm_core.control.paths import MAX_PATH_POINTS, TimedPath
from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Points, Pose, Poses, make_pose, xyzw
from mrogwm_core.scene.model import Scene
from mrogwm_ros.decoding import ENCODINGS, from_pose_stamped, require_frame, seconds
from mrogwm_ros.topics import is_token

_GOAL = TypeAdapter(Goal)
_LEVELS = {
    State.FAILED: DiagnosticStatus.ERROR,
    State.WAITING: DiagnosticStatus.WARN,
    State.STOPPED: DiagnosticStatus.WARN,
}
FITTING = "fitting Gaussians"  # how a status's reason starts once a scan has its views


def to_stamp(time_s: float) -> Time:
    return Time(sec=math.floor(time_s), nanosec=min(int(time_s % 1 * 1e9), 999_999_999))


def to_header(time_s: float, frame: str) -> Header:
    return Header(stamp=to_stamp(time_s), frame_id=frame)


def to_poses(T_base_things: Poses) -> list[geometry.Pose]:
    poses = []
    for row in np.hstack([T_base_things[:, :3, 3], xyzw(T_base_things)]).tolist():
        pose = geometry.Pose()
        p, q = pose.position, pose.orientation
        p.x, p.y, p.z, q.x, q.y, q.z, q.w = row
        poses.append(pose)
    return poses


def to_pose_stamped(header: Header, T_base_thing: Pose) -> geometry.PoseStamped:
    return geometry.PoseStamped(header=header, pose=to_poses(T_base_thing[None])[0])


def to_path(header: Header, times_s: Iterable[float], T_base_things: Poses) -> Path:
    poses = [
        geometry.PoseStamped(header=to_header(time_s, header.frame_id), pose=pose)
        for time_s, pose in zip(times_s, to_poses(T_base_things), strict=True)
    ]
    return Path(header=header, poses=poses)


def from_path(message: Path, frame: str, offset_s: float = 0.0) -> TimedPath:
    """`offset_s` moves its times to another clock."""
    require_frame(message.header, frame)
    poses = message.poses[: MAX_PATH_POINTS + 1]
    times_s = np.array([seconds(pose.header.stamp) for pose in poses])
    tips = np.array([(p.x, p.y, p.z) for p in (pose.pose.position for pose in poses)])
    return TimedPath(seconds(message.header.stamp) + offset_s, times_s + offset_s, tips)


def to_status(name: str, status: Status) -> DiagnosticStatus:
    values: dict[str, object] = {"reason": status.reason}
    if goal := status.goal:
        values |= {"task": goal.task, "distance": status.distance_m}
        if goal.task == "push" and isinstance(aim := goal.aims[0], Place):
            values |= {"object": aim.name, "goal_x": aim.xy_base[0], "goal_y": aim.xy_base[1]}
        values["goal"] = _GOAL.dump_json(goal).decode()
    return DiagnosticStatus(
        level=_LEVELS.get(status.state, DiagnosticStatus.OK),
        name=name,
        message=status.state.value,
        values=_pairs(values),
    )


def to_costs(pushed: str | None, shares: Mapping[str, float]) -> DiagnosticStatus:
    values = _pairs({name: f"{share:.5f}" for name, share in shares.items()})
    return DiagnosticStatus(name="costs", message=pushed or "", values=values)


def _pairs(values: Mapping[str, object]) -> list[KeyValue]:
    return [KeyValue(key=key, value=str(value)) for key, value in values.items()]


def to_goal_pose(header: Header, wish: Wish) -> geometry.PoseStamped:
    R_base_object = np.eye(3) if wish.R_base_object is None else wish.R_base_object
    message = to_pose_stamped(header, make_pose(R_base_object, np.array([*wish.xy_base, 0.0])))
    if wish.R_base_object is None:
        message.pose.orientation.w = 0.0
    return message


def from_goal_pose(message: geometry.PoseStamped, name: str, frame: str) -> Wish:
    """A quaternion of four zeros leaves the yaw free."""
    require_frame(message.header, frame)
    p, q = message.pose.position, message.pose.orientation
    free = not any((q.x, q.y, q.z, q.w))
    return Wish(name, (p.x, p.y), None if free else from_pose_stamped(message, frame)[:3, :3])


def from_status(message: DiagnosticStatus) -> Status:
    values = {pair.key: pair.value for pair in message.values}
    try:
        state, reason = State(message.message), values["reason"]
        if "goal" not in values:
            return Status(state, reason)
        return Status(state, reason, _GOAL.validate_json(values["goal"]), float(values["distance"]))
    except (KeyError, ValueError) as error:
        return Status(State.FAILED, f"a status from '{message.name}' cannot be read: {error!r}")


def from_scene(message: UInt8MultiArray) -> Scene:
    scene = Scene.from_bytes(bytes(message.data), "the scene")
    for name in scene.objects:
        require(is_token(name), f"the object name '{name}' cannot be part of a topic")
    return scene


def to_cloud(header: Header, p_base: Points, rgb: Points) -> PointCloud2:
    bgra = np.pad(255 * rgb[:, ::-1], ((0, 0), (0, 1))).astype(np.uint8)
    rows = np.hstack([p_base.astype("<f4", order="C").view(np.uint8), bgra])
    names = ("x", "y", "z", "rgb")
    return PointCloud2(
        header=header,
        height=1,
        width=len(rows),
        fields=[
            PointField(name=n, offset=4 * i, datatype=PointField.FLOAT32, count=1)
            for i, n in enumerate(names)
        ],
        point_step=16,
        row_step=rows.size,
        data=array.array("B", rows.tobytes()),
        is_dense=True,
    )


def to_image(header: Header, pixels: np.ndarray, encoding: str) -> Image:
    rows = pixels.astype(f"<{ENCODINGS[encoding][0]}")
    height, width = rows.shape[:2]
    data = array.array("B", rows.tobytes())
    return Image(
        header=header, height=height, width=width, encoding=encoding, step=rows[0].nbytes, data=data
    )


def to_camera_info(header: Header, camera: Pinhole) -> CameraInfo:
    k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1.0]])
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=np.pad(k, ((0, 0), (0, 1))).ravel(),
    )
