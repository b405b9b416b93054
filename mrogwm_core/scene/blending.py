"""Front-to-back blending of projected 2D Gaussians, and its analytic gradient, in Numba.

A row of `splats` is: three rows of a matrix H such that the ray d = (x, y, 1) meets the disc at
(u, v) = (H₀·d, H₁·d) / H₂·d; then the number that, over H₂·d, is the depth there; the centre's
column, row and depth; and the opacity. The image's last two channels are Σwz and Σw.
"""

import numpy as np
from jaxtyping import Float, Int
from numba import njit

Splats = Float[np.ndarray, "gaussians 14"]
Features = Float[np.ndarray, "gaussians channels"]
Image = Float[np.ndarray, "height width channels+2"]
Boxes = Int[np.ndarray, "gaussians 4"]  # left, right, top, bottom; the far ends excluded
Axis = Float[np.ndarray, "pixels"]  # x of each column's ray, or y of each row's

MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999
MIN_TRANSMITTANCE = 1e-4
LOW_PASS = 12.5  # [1/pixel²]: σ = 0.28 pixels. The 2.0 of 2DGS shrinks fitted objects by 0.7 mm
_MAX_RHO = 2 * np.log(255)


@njit(cache=True, fastmath=True, inline="always")
def _hit(s: np.ndarray, x: float, y: float, column: int, row: int) -> tuple[float, ...]:
    """(α, depth, u, v, 1/H₂·d). The last is 0 where the low-pass filter wins."""
    facing = s[6] * x + s[7] * y + s[8]
    inverse = 1.0 / facing if abs(facing) > 1e-20 else 1e20
    u, v = (s[0] * x + s[1] * y + s[2]) * inverse, (s[3] * x + s[4] * y + s[5]) * inverse
    rho, depth = u * u + v * v, s[9] * inverse
    blurred = LOW_PASS * ((column - s[10]) ** 2 + (row - s[11]) ** 2)
    if blurred < rho:
        rho, depth, inverse = blurred, s[12], 0.0
    alpha = min(MAX_ALPHA, s[13] * np.exp(-0.5 * rho)) if rho < _MAX_RHO else 0.0
    return alpha, depth, u, v, inverse


@njit(cache=True, fastmath=True, nogil=True)
def blend(
    splats: Splats, features: Features, order: np.ndarray, boxes: Boxes, xs: Axis, ys: Axis
) -> Image:
    channels = features.shape[1]
    image = np.zeros((len(ys), len(xs), channels + 2))
    clear = np.ones((len(ys), len(xs)))
    for i in order:
        s = splats[i]
        for row in range(boxes[i, 2], boxes[i, 3]):
            for column in range(boxes[i, 0], boxes[i, 1]):
                if clear[row, column] < MIN_TRANSMITTANCE:
                    continue
                alpha, depth, _, _, _ = _hit(s, xs[column], ys[row], column, row)
                if alpha < MIN_ALPHA:
                    continue
                weight = alpha * clear[row, column]
                clear[row, column] -= weight
                for c in range(channels):
                    image[row, column, c] += weight * features[i, c]
                image[row, column, channels] += weight * depth
                image[row, column, channels + 1] += weight
    return image


@njit(cache=True, fastmath=True, nogil=True)
def blend_backward(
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
    behind = (image * d_image).sum(axis=2)
    clear = np.ones((len(ys), len(xs)))
    for i in order:
        s, d = splats[i], d_splats[i]
        for row in range(boxes[i, 2], boxes[i, 3]):
            for column in range(boxes[i, 0], boxes[i, 1]):
                if clear[row, column] < MIN_TRANSMITTANCE:
                    continue
                x, y = xs[column], ys[row]
                alpha, depth, u, v, inverse = _hit(s, x, y, column, row)
                if alpha < MIN_ALPHA:
                    continue
                weight = alpha * clear[row, column]
                own = d_image[row, column, channels] * depth + d_image[row, column, channels + 1]
                for c in range(channels):
                    own += d_image[row, column, c] * features[i, c]
                    d_features[i, c] += weight * d_image[row, column, c]
                behind[row, column] -= weight * own
                d_alpha = clear[row, column] * own - behind[row, column] / (1 - alpha)
                clear[row, column] -= weight
                d_log_alpha = d_alpha * alpha if alpha < MAX_ALPHA else 0.0
                d_depth = weight * d_image[row, column, channels]
                d[13] += d_log_alpha / s[13]
                if inverse == 0.0:
                    d[10] += d_log_alpha * LOW_PASS * (column - s[10])
                    d[11] += d_log_alpha * LOW_PASS * (row - s[11])
                    d[12] += d_depth
                    continue
                d_u, d_v = -d_log_alpha * u * inverse, -d_log_alpha * v * inverse
                d_facing = -(d_u * u + d_v * v + d_depth * depth * inverse)
                for at, d_dot in ((0, d_u), (3, d_v), (6, d_facing)):
                    d[at] += d_dot * x
                    d[at + 1] += d_dot * y
                    d[at + 2] += d_dot
                d[9] += d_depth * inverse
    return d_splats, d_features
