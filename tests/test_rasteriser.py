import numpy as np
import pytest
import torch

from mrogwm_core.geometry.camera import Pinhole, look_at
from mrogwm_core.scene import blending
from mrogwm_core.scene.anchors import Discs
from mrogwm_core.scene.rasteriser import rasterise

CAMERA = Pinhole(24, 18, 30.0, 33.0, 10.5, 9.0)
T_BASE_CAMERA = look_at(np.array([0.3, -0.2, 0.25]), np.zeros(3))


def plain_rasterise(discs, features):
    """Every disc against every ray, by solving for the point where they meet."""
    T = torch.tensor(np.linalg.inv(T_BASE_CAMERA))
    centres, u, v = (
        discs.centres @ T[:3, :3].T + T[:3, 3],
        discs.axes_u @ T[:3, :3].T,
        discs.axes_v @ T[:3, :3].T,
    )
    rows, columns = torch.tensor(np.indices((CAMERA.height, CAMERA.width), float))
    rays = torch.stack(
        [(columns - CAMERA.cx) / CAMERA.fx, (rows - CAMERA.cy) / CAMERA.fy, rows * 0 + 1], -1
    )
    clear, image, depth = torch.ones_like(rows), 0, 0
    for i in centres[:, 2].argsort():
        system = torch.stack([-u[i].expand_as(rays), -v[i].expand_as(rays), rays], -1)
        a, b, z = torch.linalg.solve(system, centres[i].expand_as(rays)).unbind(-1)
        x, y = centres[i, :2] / centres[i, 2]
        blurred = blending.LOW_PASS * (
            (columns - x * CAMERA.fx - CAMERA.cx) ** 2 + (rows - y * CAMERA.fy - CAMERA.cy) ** 2
        )
        alpha = (discs.opacities[i] * torch.exp(-torch.minimum(a**2 + b**2, blurred) / 2)).clamp(
            max=0.999
        )
        weight = clear * alpha * (alpha >= 1 / 255) * (clear >= 1e-4)
        image = image + weight[..., None] * features[i]
        depth = depth + weight * torch.where(blurred < a**2 + b**2, centres[i, 2], z)
        clear = clear - weight
    return image, depth / (1 - clear).clamp(min=1e-6), 1 - clear


@pytest.mark.parametrize(("seed", "size_m"), [(0, 0.015), (1, 0.002), (2, 0.03)])
def test_values_and_gradients_match_the_plain_twin(seed, size_m):
    rng = np.random.default_rng(seed)
    arrays = [
        *(rng.normal(0, s, (30, 3)) for s in (0.04, size_m, size_m)),
        rng.uniform(0.05, 1, 30),
        rng.random((30, 3)),
    ]
    discs = Discs(*(torch.tensor(a, requires_grad=True) for a in arrays))
    ours, plain = (
        rasterise(discs, discs.rgb, CAMERA, T_BASE_CAMERA),
        plain_rasterise(discs, discs.rgb),
    )
    assert plain[2].max() > 0.5
    torch.testing.assert_close(tuple(ours), plain)
    weights = [torch.tensor(rng.normal(size=image.shape)) for image in plain]
    gradients = [torch.autograd.grad(tuple(images), discs, weights) for images in (ours, plain)]
    torch.testing.assert_close(*gradients, rtol=1e-5, atol=1e-5)


def test_depth_is_where_the_ray_meets_a_tilted_disc():
    tilted = 0.2 * np.sqrt(0.5)
    parts = [[[0, 0, 1.0]], [[tilted, 0, tilted]], [[0, 0.2, 0]], [1.0], [[1.0, 1, 1]]]
    discs = Discs(*(torch.tensor(part, dtype=float) for part in parts))
    depth_m = rasterise(discs, discs.rgb, Pinhole(101, 101, 300, 300, 50, 50), np.eye(4)).depth_m
    np.testing.assert_allclose(depth_m[50, [20, 80]], [0.909, 1.111], atol=1e-3)
