"""Voxel anchors: seeded from a cloud, then grown and pruned as they are fitted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.spatial import KDTree
from torch import Tensor
from torch.linalg import cross
from torch.nn.functional import normalize

from mrogwm_core.scene.clouds import Cloud, voxel_ids

GAUSSIANS_PER_ANCHOR = 5
LATENTS = 16  # spatial, and as many again for colour
_MIN_POINTS = 3  # an anchor with fewer is a stray
_MIN_OPACITY = 0.05
_GROWTH_PULL = 2.0  # times the median


class Anchors(NamedTuple):
    """The last three are fitted. The seeds are what depth alone says, and decoders correct them."""

    body: Int[Tensor, "anchors"]
    p_anchor: Float[Tensor, "anchors 3"]
    seed_axes: Float[Tensor, "anchors 5 3 3"]  # rows: two tangents, then the outward normal
    seed_sigmas_m: Float[Tensor, "anchors 5"]
    seed_rgb: Float[Tensor, "anchors 5 3"]
    offsets: Float[Tensor, "anchors 5 3"]
    spatial: Float[Tensor, "anchors 16"]
    colour: Float[Tensor, "anchors 16"]

    def take(self, rows: Tensor) -> "Anchors":
        return Anchors(*(part.detach()[rows] for part in self))


def join(parts: Sequence[Anchors]) -> Anchors:
    return Anchors(*map(torch.cat, zip(*parts, strict=True)))


def seed_anchors(cloud: Cloud, body: int, anchor_m: float) -> Anchors:
    """Each cell's points are split among its Gaussians by k-means."""
    _, cell, counts = np.unique(
        voxel_ids(cloud.p_body, anchor_m), return_inverse=True, return_counts=True
    )
    kept = counts[cell] >= min(_MIN_POINTS, counts.max())
    p, normals, rgb = (part[kept] for part in cloud)
    _, first, cell = np.unique(cell[kept], return_index=True, return_inverse=True)
    # Normals count as distance too, which keeps the two faces of a thin wall apart.
    means = _cluster(np.hstack([p, 0.3 * anchor_m * normals, 1e-6 * rgb]), cell)
    centres, p_anchor = means[..., :3], _cell_centres(p[first], anchor_m)
    flat = centres.reshape(-1, 3)
    spacing_m = KDTree(flat).query(flat, k=4)[0][:, 1:].mean(axis=1).reshape(centres.shape[:2])
    up = normalize(torch.tensor(means[..., 3:6] + 1e-12), dim=2, eps=1e-30)
    across = normalize(cross(up, torch.eye(3).to(up)[up.abs().argmin(dim=2)]), dim=2)
    parts = (
        p_anchor,
        torch.stack([across, cross(up, across), up], dim=2),
        np.clip(0.6 * spacing_m, 0.08 * anchor_m, 0.4 * anchor_m),
        means[..., 6:] / 1e-6,
        centres - p_anchor[:, None],
        np.zeros((len(first), LATENTS)),
        np.random.default_rng(body).normal(0, 0.3, (len(first), LATENTS)),
    )
    return Anchors(
        torch.full((len(first),), body), *(torch.as_tensor(part).float() for part in parts)
    )


def adapt(
    anchors: Anchors,
    opacities: Float[Tensor, "anchors 5"],
    pulls: Float[Tensor, "anchors 5"],
    anchor_m: float,
) -> Anchors:
    """Prune faded anchors, and grow one where a hard-pulled Gaussian enters an empty cell."""
    centres = (anchors.p_anchor[:, None] + anchors.offsets).detach().cpu().numpy()
    wanted = (pulls > _GROWTH_PULL * pulls.median()).cpu().numpy()
    mean_opacities, parts = opacities.mean(dim=1), []
    for body in anchors.body.unique():
        own = anchors.body == body
        parts.append(
            anchors.take(
                own & (mean_opacities >= mean_opacities[own].median().clamp(max=_MIN_OPACITY))
            )
        )
        # A Gaussian that has only just crossed a wall of its cell says nothing new.
        left = (anchors.offsets.abs().amax(dim=2) > 0.6 * anchor_m).cpu().numpy()
        parents, gaussians = np.nonzero(wanted & left & own.cpu().numpy()[:, None])
        cells, first = np.unique(
            voxel_ids(centres[parents, gaussians], anchor_m), return_index=True
        )
        first = first[~np.isin(cells, voxel_ids(anchors.p_anchor[own].cpu().numpy(), anchor_m))]
        parts.append(_children(anchors, parents[first], gaussians[first], centres, anchor_m))
    return join(parts)


def _children(
    anchors: Anchors,
    parents: np.ndarray,
    gaussians: np.ndarray,
    centres: np.ndarray,
    anchor_m: float,
) -> Anchors:
    """Five copies of the parent Gaussian, spread in its plane."""
    own = (parents[:, None], gaussians[:, None].repeat(GAUSSIANS_PER_ANCHOR, axis=1))
    axes = anchors.seed_axes[own]
    sigmas_m = anchors.seed_sigmas_m[own]
    p_anchor = _cell_centres(centres[parents, gaussians], anchor_m)
    spread = axes.new_tensor([(0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    offsets = axes.new_tensor(centres[own] - p_anchor[:, None]) + 0.5 * sigmas_m[..., None] * (
        spread @ axes[:, 0]
    )
    children = anchors.take(torch.as_tensor(parents))
    return children._replace(
        p_anchor=axes.new_tensor(p_anchor),
        seed_axes=axes,
        seed_sigmas_m=0.7 * sigmas_m,
        seed_rgb=anchors.seed_rgb[own],
        offsets=offsets,
    )


def _cell_centres(p: np.ndarray, anchor_m: float) -> np.ndarray:
    return (np.floor(p / anchor_m) + 0.5) * anchor_m


def _cluster(x: Float[np.ndarray, "points d"], cell: np.ndarray) -> Float[np.ndarray, "cells 5 d"]:
    """k-means in all cells at once, from farthest-point starts."""
    last = np.cumsum(np.bincount(cell)) - 1
    means = np.empty((len(last), GAUSSIANS_PER_ANCHOR, x.shape[1]))
    distances = np.full(len(x), np.inf)
    for k in range(GAUSSIANS_PER_ANCHOR):
        means[:, k] = x[np.lexsort((distances, cell))[last]]
        distances = np.minimum(distances, ((x - means[cell, k]) ** 2).sum(axis=1))
    flat = means.reshape(-1, x.shape[1])
    for _ in range(3):
        nearest = ((x[:, None] - means[cell]) ** 2).sum(axis=2).argmin(axis=1)
        owner = cell * GAUSSIANS_PER_ANCHOR + nearest
        counts = np.bincount(owner, minlength=len(flat))
        sums = np.stack([np.bincount(owner, column, len(flat)) for column in x.T], axis=1)
        flat[counts > 0] = sums[counts > 0] / counts[counts > 0, None]
    return means
