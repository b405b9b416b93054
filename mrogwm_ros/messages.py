"""To and from standard messages. Whatever comes in is checked, and refused with its cause."""

import array
import math
from collections.abc import Iterable

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs import msg as geometry
from nav_msgs.msg import Path
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from mrogwm_core.control.controller import State, Status
from mrogwm_core.control.goals import PushGoal
from mrogwm_core.control.paths import MAX_PATH_POINTS, TimedPath
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Points, Pose, Poses, xyzw
from mrogwm_ros.decoding import ENCODINGS, require_frame, seconds

_LEVELS = {
    State.FAILED: DiagnosticStatus.ERROR,
    State.WAITING: DiagnosticStatus.WARN,
    State.STOPPED: DiagnosticStatus.WARN,
}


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
        x, y = goal.xy_base
        values |= {"object": goal.name, "goal_x": x, "goal_y": y, "distance": status.distance_m}
    return DiagnosticStatus(
        level=_LEVELS.get(status.state, DiagnosticStatus.OK),
        name=name,
        message=status.state.value,
        values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
    )


def from_status(message: DiagnosticStatus) -> Status:
    values = {pair.key: pair.value for pair in message.values}
    try:
        state, reason = State(message.message), values["reason"]
        if "object" not in values:
            return Status(state, reason)
        goal = PushGoal(values["object"], (float(values["goal_x"]), float(values["goal_y"])))
        return Status(state, reason, goal, float(values["distance"]))
    except (KeyError, ValueError) as error:
        return Status(State.FAILED, f"a status from '{message.name}' cannot be read: {error!r}")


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
