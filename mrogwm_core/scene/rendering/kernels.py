"""Front-to-back blending of projected 2D Gaussians, and its analytic gradient, in Numba.

A row of `splats` is: three rows of a matrix H such that the ray d = (x, y, 1) meets the disc at
(u, v) = (H₀·d, H₁·d) / H₂·d; the centre's column and row; and the opacity. The image's last
channel is the sum of the weights. A call covers the rows from `top` up to `bottom`.
"""

import numpy as np
from jaxtyping import Float, Int
from numba import njit

from mrogwm_core.scene.rendering.discs import LOW_PASS, MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE

Splats = Float[np.ndarray, "gaussians 12"]
Features = Float[np.ndarray, "gaussians channels"]
Image = Float[np.ndarray, "height width channels+1"]
Boxes = Int[np.ndarray, "gaussians 4"]  # left, right, top, bottom; the far ends excluded
Axis = Float[np.ndarray, "pixels"]  # x of each column's ray, or y of each row's

_MAX_RHO = -2 * np.log(MIN_ALPHA)


@njit(cache=True, fastmath=True, inline="always")
def _hit(s: np.ndarray, x: float, y: float, column: int, row: int) -> tuple[float, ...]:
    """(α, u, v, 1/H₂·d). The last is 0 where the low-pass filter wins."""
    facing = s[6] * x + s[7] * y + s[8]
    inverse = 1.0 / facing if abs(facing) > 1e-20 else 1e20
    u, v = (s[0] * x + s[1] * y + s[2]) * inverse, (s[3] * x + s[4] * y + s[5]) * inverse
    rho, blurred = u * u + v * v, LOW_PASS * ((column - s[9]) ** 2 + (row - s[10]) ** 2)
    if blurred < rho:
        rho, inverse = blurred, 0.0
    alpha = min(MAX_ALPHA, s[11] * np.exp(-0.5 * rho)) if rho < _MAX_RHO else 0.0
    return alpha, u, v, inverse


@njit(cache=True, fastmath=True, nogil=True)
def blend(
    top: int,
    bottom: int,
    splats: Splats,
    features: Features,
    order: np.ndarray,
    boxes: Boxes,
    xs: Axis,
    ys: Axis,
    image: Image,
) -> None:
    channels = features.shape[1]
    for i in order:
        s = splats[i]
        for row in range(max(boxes[i, 2], top), min(boxes[i, 3], bottom)):
            for column in range(boxes[i, 0], boxes[i, 1]):
                clear = 1 - image[row, column, channels]
                if clear < MIN_TRANSMITTANCE:
                    continue
                alpha = _hit(s, xs[column], ys[row], column, row)[0]
                if alpha < MIN_ALPHA:
                    continue
                for c in range(channels):
                    image[row, column, c] += alpha * clear * features[i, c]
                image[row, column, channels] += alpha * clear


@njit(cache=True, fastmath=True, nogil=True)
def blend_backward(
    top: int,
    bottom: int,
    splats: Splats,
    features: Features,
    order: np.ndarray,
    boxes: Boxes,
    xs: Axis,
    ys: Axis,
    image: Image,
    d_image: Image,
) -> tuple[Splats, Features]:
    """∂L/∂αᵢ = Tᵢ g·cᵢ − Σ_{j>i} wⱼ g·cⱼ / (1 − αᵢ), for a pixel whose gradient is g.

    The sum starts as g·image and loses a term per splat, so no fragment needs to be stored.
    """
    channels = features.shape[1]
    d_splats, d_features = np.zeros_like(splats), np.zeros_like(features)
    behind, clear = np.zeros((len(ys), len(xs))), np.ones((len(ys), len(xs)))
    for row in range(top, bottom):
        for column in range(len(xs)):
            for c in range(channels + 1):
                behind[row, column] += image[row, column, c] * d_image[row, column, c]
    for i in order:
        s, d = splats[i], d_splats[i]
        for row in range(max(boxes[i, 2], top), min(boxes[i, 3], bottom)):
            for column in range(boxes[i, 0], boxes[i, 1]):
                if clear[row, column] < MIN_TRANSMITTANCE:
                    continue
                x, y = xs[column], ys[row]
                alpha, u, v, inverse = _hit(s, x, y, column, row)
                if alpha < MIN_ALPHA:
                    continue
                weight, own = alpha * clear[row, column], d_image[row, column, channels]
                for c in range(channels):
                    own += d_image[row, column, c] * features[i, c]
                    d_features[i, c] += weight * d_image[row, column, c]
                behind[row, column] -= weight * own
                d_alpha = clear[row, column] * own - behind[row, column] / (1 - alpha)
                clear[row, column] -= weight
                d_log_alpha = d_alpha * alpha if alpha < MAX_ALPHA else 0.0
                d[11] += d_log_alpha / s[11]
                if inverse == 0.0:
                    d[9] += d_log_alpha * LOW_PASS * (column - s[9])
                    d[10] += d_log_alpha * LOW_PASS * (row - s[10])
                    continue
                d_u, d_v = -d_log_alpha * u * inverse, -d_log_alpha * v * inverse
                for at, d_dot in ((0, d_u), (3, d_v), (6, -(d_u * u + d_v * v))):
                    d[at] += d_dot * x
                    d[at + 1] += d_dot * y
                    d[at + 2] += d_dot
    return d_splats, d_features
