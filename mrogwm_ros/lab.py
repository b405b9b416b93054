"""Settings that describe a real lab: its arm, its topics and its frames."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose, pose_from_xyzw, yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_ros import topics as ours

_TOPIC = r"/?[A-Za-z_](_?[A-Za-z0-9])*_?(/[A-Za-z_](_?[A-Za-z0-9])*_?)*"
_ARM = (ours.ARM_POSE, ours.JOINT_STATES, ours.WRENCH, ours.TARGET_POSE, ours.JOINT_TRAJECTORY)
_CAMERA = (ours.COLOUR, ours.DEPTH, ours.MASK, ours.CAMERA_INFO, ours.CAMERA_POSE)
_STICK_M = 0.03  # of the tip's end of a mesh, which decides its radius


@dataclass(frozen=True)
class ArmSettings:
    command: Literal["pose", "joint_trajectory"] = "pose"
    joint_prefix: str = ""
    # Of the frame that the arm's pose is of, and that pose commands move. None if it is the tip.
    flange_to_frame_m: float | None = None
    hand_yaw_deg: float = 0.0  # in that frame

    def __post_init__(self) -> None:
        require(
            0 <= (self.flange_to_frame_m or 0) <= 0.5, "arm.flange_to_frame_m must be 0 to 0.5 m."
        )
        require(abs(self.hand_yaw_deg) <= 360, "arm.hand_yaw_deg must be within ±360.")

    def T_arm_tool(self, tool: Tool) -> Pose:
        frame_m = tool.hand_to_tip_m if self.flange_to_frame_m is None else self.flange_to_frame_m
        return yaw_pose(
            np.radians(self.hand_yaw_deg), np.array([0, 0, tool.hand_to_tip_m - frame_m])
        )


@dataclass(frozen=True)
class Lab:
    topics: dict[str, str] = field(default_factory=dict)  # the lab's name for each of ours
    frames: dict[str, tuple[float, ...]] = field(default_factory=dict)  # fixed, in the base frame
    object_frames: dict[str, str] = field(default_factory=dict)  # in tf
    object_offsets_m: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key, name in self.topics.items():
            legal = len(name) < 200 and re.fullmatch(_TOPIC, name)
            require(legal, f"lab.topics.{key}: '{name}' is not the name of a topic.")
        for frame in self.frames:
            self.T_base_frame(frame)
        for name, offset_m in self.object_offsets_m.items():
            require(np.abs(offset_m).max() < 1, f"lab.object_offsets_m.{name} must be under 1 m.")

    def T_base_frame(self, frame: str) -> Pose:
        numbers = np.array(self.frames[frame])
        try:
            require(len(numbers) == 7, "give x, y, z, qx, qy, qz, qw")
            require(np.abs(numbers[:3]).max() < 20, "the position must be in metres")
            return pose_from_xyzw(numbers[:3], numbers[3:])
        except InputError as error:
            raise InputError(f"lab.frames.{frame}: {error}.") from error

    def require_names(self, cameras: Collection[str], objects: Collection[str]) -> None:
        known = [*_ARM, ours.DETECTIONS, ours.CLICKED_POINT]
        known += [topic.format(camera) for camera in cameras for topic in _CAMERA]
        known += [
            t.format(name) for name in objects for t in (ours.OBJECT_POSE, ours.OBJECT_DETECTIONS)
        ]
        known += [ours.OBJECT_MASK.format(camera, name) for camera in cameras for name in objects]
        for key in self.topics:
            require(
                key in known,
                f"lab.topics: '{key}' is none of ours. config/default.yaml lists them; a camera "
                "must be in cameras, and an object in objects.",
            )
        for name in (*self.object_frames, *self.object_offsets_m):
            require(name in objects, f"lab names the object '{name}', which is not in objects.")
        for name in objects:
            own = [ours.OBJECT_POSE.format(name), ours.OBJECT_DETECTIONS.format(name)]
            sources = sum(topic in self.topics for topic in own) + (name in self.object_frames)
            require(sources <= 1, f"lab gives {name} more than one source of poses.")


def tool_from_mesh(file: Path) -> Tool:
    """The stick that stands in for a mesh. That is in the hand's frame, with z toward the tip."""
    import trimesh  # slow to import

    require(file.is_file(), f"there is no tool_mesh at {file}.")
    try:
        mesh = trimesh.load_mesh(file)
    except Exception as error:  # trimesh's parsers share no exception type
        raise InputError(f"{file} cannot be read. Export it as STL, OBJ, PLY or GLB.") from error
    require(len(mesh.faces), f"{file} has no faces.")
    length_m = float(mesh.bounds[1, 2])
    require(length_m < 1, f"{file} is {length_m:g} long. It must be in metres.")
    cut = trimesh.intersections.mesh_plane(mesh, (0, 0, 1), (0, 0, length_m - _STICK_M))
    end = np.vstack([cut.reshape(-1, 3), mesh.vertices[mesh.vertices[:, 2] > length_m - _STICK_M]])
    return Tool(length_m, float(np.linalg.norm(end[:, :2], axis=1).max()))
