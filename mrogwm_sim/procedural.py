"""Random objects made of convex parts, which add shapes that no scanned object has."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from mrogwm_core.geometry.poses import Points
from mrogwm_sim.objects import Shape, simple_hull

_LENGTHS_M = 0.018, 0.2
_THINNEST_M = 0.005


def procedural_shape(seed: int) -> Shape:
    """One tapered superquadric, or two to four that overlap."""
    rng = np.random.default_rng(seed)
    parts = [_part(rng, np.exp(rng.uniform(*np.log(_LENGTHS_M))))]
    for _ in range(rng.choice(4, p=[0.5, 0.25, 0.15, 0.1])):
        host = parts[rng.integers(len(parts))]
        part = _part(rng, np.ptp(parts[0], axis=0).max() * rng.uniform(0.4, 1.0))
        if rng.random() < 0.5:
            part = Rotation.from_rotvec(np.eye(3)[rng.integers(3)] * rng.uniform(0, 3)).apply(part)
        joint, root = (_extreme(points, rng) for points in (host, part))
        parts.append(part - 0.8 * root + 0.8 * joint + 0.2 * host.mean(axis=0))
    whole = np.concatenate(parts)
    shrink = min(1.0, _LENGTHS_M[1] / np.ptp(whole, axis=0).max())
    parts = [(part - (whole.min(axis=0) + whole.max(axis=0)) / 2) * shrink for part in parts]
    mesh = trimesh.util.concatenate([trimesh.convex.convex_hull(part) for part in parts])
    return Shape(f"procedural_{seed}", mesh, tuple(simple_hull(part).vertices for part in parts))


def _part(rng: np.random.Generator, length_m: float) -> Points:
    # Exponents near 0 square the profile or the section off, and 1 rounds it.
    profile, section = rng.choice([0.08, 0.3, 0.7, 1.0, 1.2], 2, p=[0.3, 0.15, 0.1, 0.35, 0.1])
    latitude, longitude = np.meshgrid(
        np.linspace(-np.pi / 2, np.pi / 2, 17), np.linspace(0, 2 * np.pi, 36, endpoint=False)
    )
    z = _power(np.sin(latitude), profile)
    radius = np.abs(np.cos(latitude)) ** profile * (1 + z * rng.choice([0, rng.normal(0, 0.15)]))
    x, y = (radius * _power(wave(longitude), section) for wave in (np.cos, np.sin))
    extents = np.exp(-rng.exponential(0.6, 3).clip(max=2.5))
    if rng.random() < 0.5:
        extents[1] = extents[0]
    extents_m = np.maximum(length_m * extents / extents.max(), _THINNEST_M)
    points = np.stack([x, y, z], axis=-1).reshape(-1, 3) * extents_m / 2
    return np.roll(points, rng.choice(2, p=[0.6, 0.4]), axis=1)


def _power(x: np.ndarray, exponent: float) -> np.ndarray:
    return np.sign(x) * np.abs(x) ** exponent


def _extreme(points: Points, rng: np.random.Generator) -> Points:
    """The middle of one of the six ends."""
    along = points[:, rng.integers(3)] * rng.choice([-1, 1])
    return points[along >= along.max() - 0.1 * np.ptp(along)].mean(axis=0)
