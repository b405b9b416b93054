"""Where other frames are in the base frame: from the settings or else, if ROS has it, from tf2."""

import importlib
import importlib.util
from functools import cached_property
from typing import Any

import numpy as np
from rclpy.time import Time

from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose, pose_from_xyzw
from mrogwm_ros.decoding import seconds
from mrogwm_ros.nodes.base import BaseNode


class Frames:
    def __init__(self, node: BaseNode) -> None:
        self._node, self._base = node, node.settings.base_frame
        lab = node.settings.lab
        self._fixed = {frame: lab.T_base_frame(frame) for frame in lab.frames}
        self._fixed = {self._base: np.eye(4), **self._fixed}

    @cached_property
    def _tf(self) -> tuple[Any, Any]:
        """Only once it is needed, since /tf can be busy."""
        tf2_ros = importlib.import_module("tf2_ros")
        self._listener = tf2_ros.TransformListener(buffer := tf2_ros.Buffer(), self._node)
        return buffer, tf2_ros.TransformException

    def look_up(self, frame: str, time_s: float = 0.0) -> tuple[float, Pose]:
        """T_base_frame and its time, which is 0 if it is fixed. Time 0 asks for the latest.

        It never waits.
        """
        if frame in self._fixed:
            return 0.0, self._fixed[frame]
        apart = f"nothing leads from the frame '{frame}' to '{self._base}'"
        require(
            importlib.util.find_spec("tf2_ros"),
            f"{apart}: it is not in lab.frames, and this ROS has no tf2_ros",
        )
        buffer, failure = self._tf
        causes = []
        for fixed, T_base_fixed in self._fixed.items():  # tf may only know the way to a camera
            try:
                found = buffer.lookup_transform(
                    fixed, frame, Time(nanoseconds=max(round(time_s * 1e9), 0))
                )
            except failure as error:
                # Its own words hold times, which would make each report a new one.
                causes.append(type(error).__name__.removesuffix("Exception").lower())
                continue
            p, q = found.transform.translation, found.transform.rotation
            T_fixed_frame = pose_from_xyzw(
                np.array([p.x, p.y, p.z]), np.array([q.x, q.y, q.z, q.w])
            )
            return seconds(found.header.stamp), T_base_fixed @ T_fixed_frame
        raise InputError(f"{apart}, in lab.frames or in tf ({causes[0]} error)")
