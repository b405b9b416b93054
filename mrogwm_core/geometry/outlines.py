"""Convex outlines seen from above, each held as how far it reaches in 128 directions.

The outline of one shape swept round another is then the sum of the two.
"""

import numpy as np
from jaxtyping import Float

Angles = Float[np.ndarray, "*batch"]
Places = Float[np.ndarray, "*batch 2"]
Outline = Float[np.ndarray, "*batch 128"]


def heading(angles: Angles) -> Places:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def bearing(xy: Places) -> Angles:
    return np.arctan2(xy[..., 1], xy[..., 0])


def wrapped(angles: Angles) -> Angles:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def turned(xy: Places, angles: Angles) -> Places:
    x, y, cosine, sine = xy[..., 0], xy[..., 1], np.cos(angles), np.sin(angles)
    return np.stack([cosine * x - sine * y, sine * x + cosine * y], axis=-1)


ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False)
DIRECTIONS = heading(ANGLES)


def outline(points: Float[np.ndarray, "points 2+"]) -> Outline:
    return (points[:, :2] @ DIRECTIONS.T).max(axis=0)


def mirrored(shape: Outline) -> Outline:
    """Through the origin."""
    return np.roll(shape, len(ANGLES) // 2, axis=-1)


def overlap_m(a: Outline, b: Outline) -> Float[np.ndarray, "*batch"]:
    """How far one must move to clear the other; negative if they are apart."""
    return (a + mirrored(b)).min(axis=-1)


def corners(shape: Outline) -> Float[np.ndarray, "128 2"]:
    """Corner i joins the sides that face directions i and i + 1."""
    along_m = (np.roll(shape, -1) - shape * np.cos(ANGLES[1])) / np.sin(ANGLES[1])
    return turned(np.stack([shape, along_m], axis=1), ANGLES)


def long_axis(points: Float[np.ndarray, "points 2+"]) -> Float[np.ndarray, "3"]:
    """The level direction in which the points spread most."""
    return np.append(np.linalg.eigh(np.cov(points[:, :2].T))[1][:, 1], 0.0)
