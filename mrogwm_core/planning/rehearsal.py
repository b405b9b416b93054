"""Loads or compiles the planner's code, while the real scene is still being scanned."""

import numpy as np

from mrogwm_core.dynamics.weights import Network
from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.planning.planner import Planner
from mrogwm_core.scene.model import ObjectModel, Scene

_RADIUS_M = 0.01


def rehearse(network: Network) -> None:
    """On a small ball."""
    outward = np.random.default_rng(0).standard_normal((100, 3), np.float32)
    centres = _RADIUS_M * outward / np.linalg.norm(outward, axis=1, keepdims=True)
    axes_u = 0.3 * np.cross(centres, np.array([0, 0, 1], np.float32))
    axes_v, ones = np.cross(centres, axes_u) / _RADIUS_M, np.ones_like(centres)
    T_base_ball, latents = yaw_pose(0.0, np.array([0.5, 0.0, _RADIUS_M])), np.zeros((20, 32))
    ball = ObjectModel(
        T_base_ball, centres[::5], latents, centres, axes_u, axes_v, ones[:, 0], ones
    )
    Planner(network, Scene({"ball": ball}, 0.0, Tool()))
