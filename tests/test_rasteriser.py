"""Both rasterisers, against a plain twin. Without a GPU, gsplat's kernel has a stand-in."""

import gsplat
import numpy as np
import pytest
import torch
from gsplat.cuda._torch_impl_2dgs import _fully_fused_projection_2dgs
from scipy.spatial.transform import Rotation

from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.scene.rendering import cuda, rasteriser
from mrogwm_core.scene.rendering.discs import LOW_PASS, Discs
from mrogwm_core.scene.rendering.rasteriser import rasterise

CAMERA = Pinhole(24, 18, 30.0, 33.0, 10.5, 9.0)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="gsplat draws only on a GPU")


def composite(rhos, opacities, features, depths):
    clear, image = torch.ones_like(rhos[0]), 0
    for i in depths.argsort():
        alpha = (opacities[i] * torch.exp(-rhos[i] / 2)).clamp(max=0.999)
        weight = clear * alpha * (alpha >= 1 / 255) * (clear >= 1e-4)
        image, clear = image + weight[..., None] * features[i], clear - weight
    return image, 1 - clear[..., None]


def plain_blend(discs, features, camera):
    """Every disc against every ray, by solving for the point where they meet."""
    rows, columns = torch.tensor(np.indices((camera.height, camera.width), float))
    rays = torch.stack(
        [(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, rows * 0 + 1], -1
    )
    rhos = []
    for centre, u, v in zip(*discs[:3], strict=True):
        system = torch.stack([-u.expand_as(rays), -v.expand_as(rays), rays], -1)
        on_disc = torch.linalg.solve(system, centre.expand_as(rays))[..., :2]
        pixels = (rays - centre / centre[2])[..., :2] * torch.tensor([camera.fx, camera.fy])
        rhos.append(torch.minimum((on_disc**2).sum(-1), LOW_PASS * (pixels**2).sum(-1)))
    return torch.cat(composite(rhos, discs.opacities, features, discs.centres[:, 2]), dim=2)


def gsplat_on_the_cpu(
    means, quats, scales, opacities, colors, viewmats, Ks, width, height, near_plane
):
    """gsplat's own projection, then its kernel's documented rules."""
    assert colors.shape[:2] == (len(viewmats), len(means))
    assert colors.shape[2] in (1, 2, 3, 4, 8, 16, 32, 64)
    _, centres, depths, M, _ = (
        a[0]
        for a in _fully_fused_projection_2dgs(
            means, quats, scales, viewmats, Ks, width, height, near_plane
        )
    )
    y, x = torch.tensor(np.indices((height, width)) + 0.5).to(means)
    rhos = []
    for centre, (M1, M2, M3) in zip(centres, M, strict=True):
        q = torch.linalg.cross(x[..., None] * M3 - M1, y[..., None] * M3 - M2)
        blurred = 2 * ((x - centre[0]) ** 2 + (y - centre[1]) ** 2)
        rhos.append(torch.minimum((q[..., :2] ** 2).sum(-1) / q[..., 2] ** 2, blurred))
    return tuple(image[None] for image in composite(rhos, opacities, colors[0], depths))


def draw_with_gradients(seed, size_m, dtype=torch.float64, device="cpu", channels=3):
    """100 random discs, with gradients by centre, turn, size, opacity and feature."""
    rng = np.random.default_rng(seed)
    arrays = [
        rng.normal((0, 0, 0.45), 0.05, (100, 3)),
        np.zeros((100, 3)),
        rng.uniform(0.5, 1.5, (100, 2)) * size_m,
        rng.uniform(0.05, 1, 100),
        rng.random((100, channels)),
    ]
    centres, turns, sizes, opacities, features = inputs = [
        torch.tensor(a, dtype=dtype, device=device, requires_grad=True) for a in arrays
    ]
    axes = centres.new_tensor(Rotation.random(100, seed).as_matrix())[:, :2]
    u, v = ((axes + torch.linalg.cross(turns[:, None], axes)) * sizes[..., None]).unbind(1)
    images = rasterise(Discs(centres, u, v, opacities, features), features, CAMERA)
    assert images.alpha.max() > 0.5
    images = images._replace(depth_m=images.depth_m * (images.normals[..., 2] < -0.1))
    weights = [centres.new_tensor(rng.normal(size=image.shape)) for image in images]
    return [
        t.detach().cpu() for t in (*images, *torch.autograd.grad(tuple(images), inputs, weights))
    ]


def assert_alike(ours, theirs, share):
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).norm() < share * b.norm() + 1e-9


@pytest.mark.parametrize(
    ("seed", "size_m", "threads"), [(0, 0.015, 1), (1, 0.002, 1), (2, 0.03, 3)]
)
def test_the_cpu_rasteriser_matches_the_plain_twin(monkeypatch, seed, size_m, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    ours = draw_with_gradients(seed, size_m)
    monkeypatch.setitem(rasteriser.BLENDERS, "cpu", plain_blend)
    assert_alike(ours, draw_with_gradients(seed, size_m), 1e-6)


@pytest.mark.parametrize("channels", [3, 6])
def test_our_call_to_gsplat_draws_the_same_by_its_own_projection(monkeypatch, channels):
    ours = draw_with_gradients(3, 0.012, channels=channels)
    monkeypatch.setitem(rasteriser.BLENDERS, "cpu", cuda.blend)
    monkeypatch.setattr(gsplat, "rasterization_2dgs", gsplat_on_the_cpu)
    # Its low-pass filter sits at the centre of the projected ellipse, and ours at the centre's.
    assert_alike(ours, draw_with_gradients(3, 0.012, channels=channels), 0.02)


@needs_gpu
@pytest.mark.parametrize("channels", [3, 6])
def test_gsplat_draws_the_same(channels):
    on = [
        draw_with_gradients(3, 0.012, torch.float32, device, channels) for device in ("cpu", "cuda")
    ]
    assert_alike(*on, 0.05)


@pytest.mark.parametrize("backend", ["cpu", "stand-in", pytest.param("cuda", marks=needs_gpu)])
def test_depth_is_where_the_ray_meets_a_tilted_disc(monkeypatch, backend):
    if backend == "stand-in":
        monkeypatch.setitem(rasteriser.BLENDERS, "cpu", cuda.blend)
        monkeypatch.setattr(gsplat, "rasterization_2dgs", gsplat_on_the_cpu)
    tilted, device = 0.2 * 0.5**0.5, "cuda" if backend == "cuda" else "cpu"
    parts = [[[0, 0, 1.0]], [[tilted, 0, tilted]], [[0, 0.2, 0]], [1.0], [[1.0, 1, 1]]]
    discs = Discs(*(torch.tensor(part, device=device) for part in parts))
    depth_m = rasterise(discs, discs.rgb, Pinhole(101, 101, 300, 300, 50, 50)).depth_m
    np.testing.assert_allclose(depth_m[50, [20, 80]].cpu(), [0.909, 1.111], atol=1e-3)
