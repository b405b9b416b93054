"""To and from the arm's joint messages."""

import re
from collections.abc import Sequence

import numpy as np
from builtin_interfaces.msg import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mrogwm_core.control.joints import ARRIVAL_S
from mrogwm_core.control.kinematics import Joints
from mrogwm_core.errors import require

_MAX_JOINTS = 200


def arm_joints(
    names: Sequence[str], positions: Sequence[float], prefix: str = ""
) -> tuple[list[str], Joints]:
    """Those named joint1 to joint7, in that order, from among any others."""
    require(len(names) <= _MAX_JOINTS, f"it has over {_MAX_JOINTS} joints")
    require(len(names) == len(positions), "it does not give one position for each joint")
    found = sorted(
        (name[-1], name, position)
        for name, position in zip(names, positions, strict=True)
        if name.startswith(prefix) and re.search(r"(?<!finger_)joint[1-7]\Z", name)
    )
    require(
        "".join(number for number, _, _ in found) == "1234567",
        f"it must name {prefix}...joint1 to joint7 once each. With two arms, set arm.joint_prefix",
    )
    q_rad = np.array([position for _, _, position in found])
    require((np.abs(q_rad) < 5).all(), f"the joint angles {q_rad} are not finite radians")
    return [name for _, name, _ in found], q_rad


def to_trajectory(names: list[str], q_rad: Joints) -> JointTrajectory:
    """With no stamp, so that clocks do not matter, and ending at rest, in case no other follows."""
    point = JointTrajectoryPoint(
        positions=q_rad.tolist(),
        velocities=[0.0] * 7,
        time_from_start=Duration(nanosec=round(ARRIVAL_S * 1e9)),
    )
    return JointTrajectory(joint_names=names, points=[point])


def trajectory_end(message: JointTrajectory) -> Joints:
    require(message.points, "the trajectory has no points")
    return arm_joints(message.joint_names, message.points[-1].positions)[1]
