"""Boxes with exact surfaces, whose distances have a closed form."""

import numpy as np
import trimesh

from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.model import ObjectModel, Scene
from mrogwm_sim.objects import Shape

HALF_M = np.array([0.03, 0.03, 0.02])


def box_model(T_base_object, half_m=HALF_M, spacing_m=0.004):
    """Discs on the five faces that a scan can see."""
    centres, axes_u, axes_v = [], [], []
    for axis, sign in [(0, 1), (0, -1), (1, 1), (1, -1), (2, 1)]:
        n, u, v = np.roll(np.eye(3), -axis, axis=0)
        along = [np.arange(spacing_m / 2 - h, h, spacing_m) for h in (half_m @ u, half_m @ v)]
        for a in along[0]:
            for b in along[1]:
                centres.append(sign * half_m * n + a * u + b * v)
                axes_u.append(0.7 * spacing_m * sign * u)
                axes_v.append(0.7 * spacing_m * v)
    whole = len(centres) // 5 * 5
    centres, axes_u, axes_v = (np.array(a[:whole], np.float32) for a in (centres, axes_u, axes_v))
    anchors, ones = centres[::5], np.ones_like(centres)
    latents = np.zeros((len(anchors), 32))
    return ObjectModel(T_base_object, anchors, latents, centres, axes_u, axes_v, ones[:, 0], ones)


def box_scene(xys):
    poses = [yaw_pose(0.0, np.array([x, y, HALF_M[2]])) for x, y in xys]
    return Scene({f"object_{i + 1}": box_model(pose) for i, pose in enumerate(poses)}, 0.0, Tool())


def box_distance_m(p_box, half_m=HALF_M):
    beyond = np.abs(p_box) - half_m
    return np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(axis=-1), 0)


def resting_history(scene):
    return np.array([[model.T_base_object for model in scene.objects.values()]] * 3)


def box_shape(name, half_m=HALF_M):
    mesh = trimesh.creation.box(2 * np.asarray(half_m))
    return Shape(name, mesh, (mesh.vertices,))


def on_table(yaw_rad, x, y):
    return yaw_pose(yaw_rad, np.array([x, y, HALF_M[2]]))
