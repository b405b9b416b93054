"""Voxel anchors, and the decoders that turn each into five view-independent 2D Gaussians."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn.functional import normalize

from mrogwm_core.geometry.poses import Points
from mrogwm_core.scene.voting import voxel_ids

GAUSSIANS_PER_ANCHOR = 5
_LATENTS = 16  # spatial, and as many again for colour
_MIN_POINTS = 3  # an anchor with fewer is a stray


class Seeds(NamedTuple):
    """What depth alone says about each anchor's Gaussians. The decoders correct it."""

    p_anchor: Float[np.ndarray, "anchors 3"]
    offsets: Float[np.ndarray, "anchors 5 3"]
    normals: Float[np.ndarray, "anchors 5 3"]
    sigmas_m: Float[np.ndarray, "anchors 5"]
    rgb: Float[np.ndarray, "anchors 5 3"]


class Discs(NamedTuple):
    """2D Gaussians: the points centre + u·axis_u + v·axis_v, with weight exp(−(u² + v²)/2)."""

    centres: Float[Tensor, "gaussians 3"]
    axes_u: Float[Tensor, "gaussians 3"]
    axes_v: Float[Tensor, "gaussians 3"]
    opacities: Float[Tensor, "gaussians"]
    rgb: Float[Tensor, "gaussians 3"]


def seed_anchors(p: Points, p_eye: Points, rgb: Points, anchor_m: float) -> Seeds:
    """One object's anchors. Each cell's points are split among its Gaussians by k-means."""
    normals = _normals(p, p_eye)
    _, cell, counts = np.unique(voxel_ids(p, anchor_m), return_inverse=True, return_counts=True)
    kept = counts[cell] >= min(_MIN_POINTS, counts.max())
    p, normals, rgb = p[kept], normals[kept], rgb[kept]
    _, first, cell = np.unique(cell[kept], return_index=True, return_inverse=True)
    # Normals count as distance too, which keeps the two faces of a thin wall apart.
    normal_m = 0.3 * anchor_m
    means = _cluster(np.hstack([p, normal_m * normals, 1e-6 * rgb]), cell)
    centres = means[..., :3]
    p_anchor = (np.floor(p[first] / anchor_m) + 0.5) * anchor_m
    flat = centres.reshape(-1, 3)
    spacing_m = KDTree(flat).query(flat, k=4)[0][:, 1:].mean(axis=1).reshape(centres.shape[:2])
    return Seeds(
        p_anchor=p_anchor,
        offsets=centres - p_anchor[:, None],
        normals=means[..., 3:6] / normal_m,
        sigmas_m=np.clip(0.6 * spacing_m, 0.08 * anchor_m, 0.4 * anchor_m),
        rgb=means[..., 6:] / 1e-6,
    )


def _normals(p: Points, p_eye: Points) -> Points:
    near = p[KDTree(p).query(p, k=min(16, len(p)))[1]]
    near -= near.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(near.transpose(0, 2, 1) @ near)[1][..., 0]
    return np.where((normals * (p_eye - p)).sum(axis=1, keepdims=True) < 0, -normals, normals)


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


def _decoder(outputs: int) -> nn.Sequential:
    last = nn.Linear(32, GAUSSIANS_PER_ANCHOR * outputs)
    nn.init.zeros_(last.weight)  # so that fitting starts from the seeds
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(_LATENTS, 32), nn.ReLU(), last)


class AnchorField(nn.Module):
    def __init__(self, seeds: Seeds) -> None:
        super().__init__()
        anchors = len(seeds.p_anchor)
        self.p_anchor = torch.tensor(seeds.p_anchor).float()
        self.offsets = nn.Parameter(torch.tensor(seeds.offsets).float())
        self.spatial = nn.Parameter(0.3 * torch.randn(anchors, _LATENTS))
        self.colour = nn.Parameter(0.3 * torch.randn(anchors, _LATENTS))
        self.shape_decoder = _decoder(6)  # two tilts, a spin, two scales and the opacity
        self.colour_decoder = _decoder(3)
        self._normals = normalize(torch.tensor(seeds.normals).float().reshape(-1, 3))
        least_aligned = torch.eye(3)[self._normals.abs().argmin(dim=1)]
        self._across = normalize(torch.linalg.cross(self._normals, least_aligned))
        self._along = torch.linalg.cross(self._normals, self._across)
        self._sigmas_m = torch.tensor(seeds.sigmas_m).float().reshape(-1, 1)
        self._rgb = torch.tensor(seeds.rgb).float().reshape(-1, 3)

    def forward(self) -> Discs:
        shape = self.shape_decoder(self.spatial).reshape(-1, 6).tanh()
        tilt_u, tilt_v, spin, scale_u, scale_v, opacity = shape.split(1, dim=1)
        u = normalize(self._across + spin * self._along + 0.5 * tilt_u * self._normals)
        v = self._along - spin * self._across + 0.5 * tilt_v * self._normals
        v = normalize(v - (v * u).sum(dim=1, keepdim=True) * u)
        return Discs(
            centres=(self.p_anchor[:, None] + self.offsets).reshape(-1, 3),
            axes_u=u * (self._sigmas_m * scale_u.exp()),
            axes_v=v * (self._sigmas_m * scale_v.exp()),
            opacities=torch.sigmoid(1.5 + 4 * opacity[:, 0]),
            rgb=self._rgb + self.colour_decoder(self.colour).reshape(-1, 3),
        )
