"""Each body's points in its own frame, and the cells that pool them at every time."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from mrogwm_core.dynamics.transformer.size import TransformerSize
from mrogwm_core.geometry.poses import Points, make_pose, xyzw
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.anchors import GAUSSIANS_PER_ANCHOR, LATENTS
from mrogwm_core.scene.model import ObjectModel

UNIT_M = 0.005  # of offsets and scales
# Per kind of point: the vectors that turn with its body, and the numbers that do not.
VECTORS = {"anchors": GAUSSIANS_PER_ANCHOR, "gaussians": 0}
SCALARS = {"anchors": 6 + LATENTS, "gaussians": 3}
TABLE_SPACING_M = 0.01
_CROSS = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, -1)], float)


class Cloud(NamedTuple):
    centroid: Float[np.ndarray, "3"]  # about which its turns are predicted
    q_body_points_xyzw: Float[np.ndarray, "points 4"]
    vectors: Float[np.ndarray, "points vectors 3"]
    scalars: Float[np.ndarray, "points scalars"]
    cells: list[Int[np.ndarray, "members"]]  # per stage, the cell of each point of the last
    p_body_cells: list[Float[np.ndarray, "cells 3"]]


def make_cloud(model: ObjectModel, size: TransformerSize) -> Cloud:
    sigmas_m = np.linalg.norm([model.axes_u, model.axes_v], axis=2).T
    scalars = np.column_stack([sigmas_m / UNIT_M, model.opacities])
    vectors: np.ndarray
    if size.points == "gaussians":
        points, vectors = model.centres, np.empty((len(model.centres), 0, 3))
        u, v = model.axes_u / sigmas_m[:, :1], model.axes_v / sigmas_m[:, 1:]
        q_xyzw = xyzw(make_pose(np.stack([u, v, np.cross(u, v)], axis=2), points))
    else:
        points, per_anchor = model.anchors, (len(model.anchors), GAUSSIANS_PER_ANCHOR, 3)
        vectors = (model.centres.reshape(per_anchor) - points[:, None]) / UNIT_M
        scaling = np.sqrt((vectors**2).mean(axis=1)), scalars.reshape(per_anchor).mean(axis=1)
        scalars = np.hstack([*scaling, model.latents[:, :LATENTS]])
        q_xyzw = Rotation.identity(len(points)).as_quat()
    centroid, cells, positions = points.mean(axis=0), [], []
    for cell_m in size.cells_m:
        corners = ((points - points.min(axis=0)) / cell_m).astype(np.int64)
        _, cell, counts = np.unique(
            corners @ (1 << 40, 1 << 20, 1), return_inverse=True, return_counts=True
        )
        points = np.stack([np.bincount(cell, axis) for axis in points.T], axis=1) / counts[:, None]
        cells.append(cell)
        positions.append(points.astype(np.float32))
    q_xyzw, vectors, scalars = (a.astype(np.float32) for a in (q_xyzw, vectors, scalars))
    return Cloud(centroid, q_xyzw, vectors, scalars, cells, positions)


def tool_model(tool: Tool, R_base_tool: Float[np.ndarray, "3 3"], height_m: float) -> ObjectModel:
    """Discs on the tool's known shape, in a frame at its tip with the base's axes."""
    spheres = tool.spheres()
    spheres = spheres[-spheres[:, 2] <= height_m]
    return _discs(spheres[:, :3] @ R_base_tool.T, spheres[:, 3, None, None] * _CROSS, _CROSS)


def table_model(anchors: Points) -> ObjectModel:
    offsets = np.tile(_CROSS * (1, 1, 0) * TABLE_SPACING_M / 3, (len(anchors), 1, 1))
    return _discs(anchors, offsets, np.tile((0.0, 0.0, 1.0), (GAUSSIANS_PER_ANCHOR, 1)))


def _discs(
    anchors: Points, offsets: Float[np.ndarray, "anchors 5 3"], normals: Points
) -> ObjectModel:
    u = np.roll(normals, 1, axis=1)
    u, v = (np.tile(axis, (len(anchors), 1)) * UNIT_M / 2 for axis in (u, np.cross(normals, u)))
    centres, latents = anchors[:, None] + offsets, np.zeros((len(anchors), 2 * LATENTS))
    return ObjectModel(
        np.eye(4), anchors, latents, centres.reshape(-1, 3), u, v, np.ones(len(u)), u
    )
