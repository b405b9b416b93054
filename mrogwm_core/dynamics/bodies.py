"""Look-up tables, made once from each object's Gaussians, that answer contact queries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import ConvexHull, KDTree

from mrogwm_core.geometry.poses import Points, invert, transform
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.model import ObjectModel

SUPPORT_CELLS = 32  # along the edge of each face of the cube of directions
_CELL_M = 0.005
_MAX_CELLS = 400_000
_MARGIN_M = 0.025
_DISC_M = 0.002
_PROBE_SPACING_M = 0.011
_MAX_PROBES = 1024
_CLUSTER_SIZE = 14


class Bodies(NamedTuple):
    """Rigid bodies, each in its own frame, packed end to end for compiled code."""

    centroids: Float[np.ndarray, "bodies 3"]
    hull_offsets: Float[np.ndarray, "bodies 3"]  # from the centroid to the convex hull's
    moments: Float[np.ndarray, "bodies 3 3"]  # second, about the centroid [m²]
    sizes: Float[np.ndarray, "bodies 3"]  # bounding radius; cube roots of own and hull volume
    supports: Float[np.ndarray, "bodies 6 cells cells 3"]  # the furthest point per direction
    grids: Float[np.ndarray, "bodies 4"]  # the first cell's centre, and cells per metre
    grid_shapes: Int[np.ndarray, "bodies 3"]
    cell_counts: Int[np.ndarray, "bodies"]  # running totals, like the other counts
    planes: Float[np.ndarray, "cells 4"]  # (n, d): near this cell, the gap at p is n·p + d
    cluster_counts: Int[np.ndarray, "bodies"]
    clusters: Float[np.ndarray, "clusters 4"]  # spheres round groups of probes
    probe_counts: Int[np.ndarray, "clusters"]
    probes: Float[np.ndarray, "probes 4"]  # spheres that are tested against other bodies


def pack(parts: Sequence[Bodies]) -> Bodies:
    packed = []
    for name, arrays in zip(Bodies._fields, zip(*parts, strict=True), strict=True):
        if name.endswith("_counts"):
            totals = np.cumsum([0, *(counts[-1] for counts in arrays[:-1])])
            arrays = tuple(counts + total for counts, total in zip(arrays, totals, strict=True))
        dtype = np.float32 if arrays[0].dtype.kind == "f" else np.int64
        packed.append(np.concatenate(arrays, dtype=dtype))
    return Bodies(*packed)


def object_body(model: ObjectModel, table_z_m: float) -> Bodies:
    points, normals = model.surface()
    outline = transform(model.T_base_object, model.outline())
    outline[:, 2] = outline[:, 2].clip(min=table_z_m)
    outline = transform(invert(model.T_base_object), outline)
    hull = ConvexHull(outline, qhull_options="QJ")
    extent_m = np.ptp(points, axis=0) + 2 * _MARGIN_M
    cell_m = max(_CELL_M, np.cbrt(extent_m.prod() / _MAX_CELLS))
    shape = np.ceil(extent_m / cell_m).astype(np.int64) + 1
    origin = (points.min(axis=0) + points.max(axis=0) - (shape - 1) * cell_m) / 2
    cells = (origin + np.indices(shape).reshape(3, -1).T * cell_m).astype(np.float32)
    planes = _planes(cells, points, normals, hull)
    gaps_m = (planes[:, :3] * cells).sum(axis=1) + planes[:, 3]
    filled = np.clip(0.7 - gaps_m / cell_m, 0, 1) + 1e-12
    centroid = np.average(cells, axis=0, weights=filled)
    corners = outline[hull.vertices]
    # No camera sees the underside. But whatever rests has the point below its centroid in its hull.
    foot = transform(model.T_base_object, centroid)
    if transform(model.T_base_object, corners)[:, 2].min() < table_z_m + 0.015:
        foot[2] = table_z_m
    corners = np.vstack([corners, transform(invert(model.T_base_object), foot)])
    cones = outline[hull.simplices] - centroid
    volumes = np.abs(np.linalg.det(cones)) / 6 + 1e-15
    radius_m = np.linalg.norm(corners - centroid, axis=1).max()
    probes = _spread(np.vstack([corners[:-1], points]))
    return Bodies(
        centroid[None],
        np.average(cones.sum(axis=1) / 4, axis=0, weights=volumes)[None],
        np.cov(cells.T, aweights=filled, ddof=0)[None],
        np.array([[radius_m, np.cbrt(filled.sum()) * cell_m, np.cbrt(volumes.sum())]]),
        _supports(corners.astype(np.float32))[None],
        np.array([[*origin, 1 / cell_m]]),
        shape[None],
        np.array([len(planes)]),
        planes,
        *_clustered(np.pad(probes, ((0, 0), (0, 1)))),
    )


def tool_body(tool: Tool, R_base_tool: Float[np.ndarray, "3 3"]) -> Bodies:
    """Only probes and their bounds, in a frame at the tip with the base's axes."""
    spheres = tool.spheres()
    spheres[:, :3] = spheres[:, :3] @ R_base_tool.T
    centre = spheres[:, :3].mean(axis=0, keepdims=True)
    radius_m = (np.linalg.norm(spheres[:, :3] - centre, axis=1) + spheres[:, 3]).max()
    shapes = [(3,), (3, 3), (6, SUPPORT_CELLS, SUPPORT_CELLS, 3), (4,)]
    offsets, moments, supports, grids = (np.zeros((1, *shape)) for shape in shapes)
    whole = centre, offsets, moments, np.array([[radius_m, 0, 0]]), supports, grids
    no_grid = [np.zeros((1, 3), int), np.zeros(1, int), np.zeros((0, 4))]
    return Bodies(*whole, *no_grid, *_clustered(spheres))


def _planes(cells: Points, points: Points, normals: Points, hull: ConvexHull) -> np.ndarray:
    """The tangent plane nearest to each cell, softly chosen among small discs."""
    near = KDTree(points, leafsize=32, compact_nodes=True).query(
        cells, k=[*range(1, min(8, len(points)) + 1)]
    )[1]
    offsets, facing = cells[:, None] - points[near], normals[near]
    heights_m = np.einsum("ckd,ckd->ck", offsets, facing)
    along = offsets - heights_m[..., None] * facing
    along_m = np.sqrt(np.einsum("ckd,ckd->ck", along, along))
    offsets -= along * (_DISC_M / np.maximum(along_m, _DISC_M))[..., None]
    distances_m = np.hypot(heights_m, np.maximum(along_m - _DISC_M, 0))
    weights = np.exp((distances_m.min(axis=1, keepdims=True) - distances_m) / 0.0007)
    weights /= weights.sum(axis=1, keepdims=True)
    offset = np.einsum("ck,ckd->cd", weights, offsets)
    # Behind the discs is inside only within the hull, since the surface has holes.
    inside = (heights_m < 0).mean(axis=1) > 0.8
    faces = hull.equations[:: max(1, len(hull.equations) // 300)].astype(np.float32)
    inside[inside] = (cells[inside] @ faces[:, :3].T + faces[:, 3]).max(axis=1) < 0
    # Close to the surface the offset is mostly noise, and the discs' normals take over.
    close = np.linalg.norm(offset, axis=1) < 0.002
    lean = np.einsum("ck,ckd->cd", weights, facing)
    n = np.where(close[:, None], lean, np.where(inside[:, None], -offset, offset) + 0.001 * lean)
    n /= np.linalg.norm(n, axis=1, keepdims=True) + 1e-12
    return np.column_stack([n, ((offset - cells) * n).sum(axis=1)])


def _supports(corners: Points) -> Float[np.ndarray, "6 cells cells 3"]:
    """Face 2a + s looks along axis a, backward if s is 1. Rows and columns are the next axes."""
    u, v = (np.indices((SUPPORT_CELLS, SUPPORT_CELLS), np.float32) + 0.5) * 2 / SUPPORT_CELLS - 1
    faces = [
        np.roll(np.stack([np.full_like(u, sign), u, v], axis=-1), axis, axis=-1)
        for axis in range(3)
        for sign in (1, -1)
    ]
    return corners[(np.array(faces) @ corners.T).argmax(axis=-1)]


def _spread(points: Points) -> Points:
    """Farthest-point samples, which start with the corners and edges that touch first."""
    chosen: list[np.intp] = []
    columns = np.ascontiguousarray(points.T, np.float32)
    squares = np.full(len(points), np.inf, np.float32)
    i = np.linalg.norm(points - points.mean(axis=0), axis=1).argmax()
    while squares[i] > (0.7 * _PROBE_SPACING_M) ** 2 and len(chosen) < _MAX_PROBES:
        chosen.append(i)
        squares = np.minimum(squares, ((columns - columns[:, i, None]) ** 2).sum(axis=0))
        i = squares.argmax()
    return points[chosen]


def _clustered(probes: Float[np.ndarray, "probes 4"]) -> tuple[np.ndarray, ...]:
    groups = _halve(probes)
    clusters = []
    for group in groups:
        centre = (group[:, :3].min(axis=0) + group[:, :3].max(axis=0)) / 2
        clusters.append(
            [*centre, (np.linalg.norm(group[:, :3] - centre, axis=1) + group[:, 3]).max()]
        )
    counts = np.cumsum([len(group) for group in groups])
    return np.array([len(groups)]), np.array(clusters), counts, np.concatenate(groups)


def _halve(probes: Float[np.ndarray, "probes 4"]) -> list[np.ndarray]:
    if len(probes) <= _CLUSTER_SIZE:
        return [probes]
    longest = probes[:, np.ptp(probes[:, :3], axis=0).argmax()]
    low = longest <= (longest.min() + longest.max()) / 2
    return _halve(probes[low]) + _halve(probes[~low])
