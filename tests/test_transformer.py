from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.states import Parts, States
from mrogwm_core.dynamics.transformer.copies import make_copies
from mrogwm_core.dynamics.transformer.dynamics import TransformerDynamics, nearest_rotations
from mrogwm_core.dynamics.transformer.layers import VectorAttention
from mrogwm_core.dynamics.transformer.network import Transformer
from mrogwm_core.dynamics.transformer.size import PAPER, SMALL
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.geometry.poses import displacement, transform, yaw_pose
from mrogwm_core.geometry.tool import Tool

from solids import box_model, box_scene, on_table, resting_history

TINY = replace(SMALL, widths=(16, 16, 32), horizon=2, neighbours=4)
VARIANTS = {
    "base": TINY,
    "all earlier copies": replace(TINY, across_time="earlier"),
    "no spatio-temporal attention": replace(TINY, across_time="none"),
    "no multiscale": TINY.without_multiscale(),
    "gaussians": replace(TINY, points="gaussians"),
    "with the table": replace(TINY, background_m=0.02),
}


def two_pushes(size, turning_rad=0.0):
    """The box's history is the same in both, so only the tool's path tells them apart."""
    times = np.arange(-2, size.horizon + 1)
    poses, tips = [], []
    for side in (-1, 1):
        shifts_m = -side * times.clip(0) / 100
        yaws_rad = turning_rad * times - 10 * shifts_m
        poses.append([[on_table(a, 0.6 + x, 0)] for a, x in zip(yaws_rad, shifts_m, strict=True)])
        tips.append([(0.6 + side * (0.038 - t / 100), 0.02, 0.005) for t in times])
    states = States(
        np.float32(poses), np.float32(tips), np.zeros((2, 1), int), np.ones(2, int), np.zeros(2)
    )
    box = box_model(on_table(0, 0.6, 0), spacing_m=0.008)
    torch.manual_seed(0)
    network = Transformer(size)
    network.shift_unit_m.fill_(0.01)
    parts = Parts([(box, 0.0)], [(Tool(), R_BASE_TOOL_DOWN)])
    return network, TransformerDynamics(network, parts), states


def copies_of(dynamics, states, size):
    scenes = [dynamics.scene(states, n) for n in range(len(states.body_of))]
    return make_copies(scenes, size, torch.device("cpu"))


@pytest.mark.parametrize("size", VARIANTS.values(), ids=VARIANTS)
def test_each_variant_overfits_a_small_batch(size):
    network, dynamics, states = two_pushes(size)
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.95))
    for rate in np.linspace(0.015, 0, 120):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        dynamics.loss(states).backward()
        optimiser.step()
    truth = states.T_base_objects.copy()
    states.T_base_objects[:, 3:] = np.nan
    dynamics.advance(states)
    miss_m, miss_rad = displacement(states.T_base_objects, truth)
    assert miss_m.max() < 0.002  # of 0.02
    assert miss_rad.max() < 0.02  # of 0.2


def test_the_paper_preset_starts_at_rest_and_passes_gradients_to_its_head():
    network, dynamics, states = two_pushes(PAPER)
    states = states.take(slice(1))
    dynamics.loss(states).backward()
    assert network.head.weight.grad.abs().max() > 0
    dynamics.advance(states)
    np.testing.assert_allclose(states.T_base_objects[0, -1], states.T_base_objects[0, 2], atol=1e-6)


def test_pooling_cells_are_shared_across_time_and_never_span_two_bodies():
    _, dynamics, states = two_pushes(TINY, turning_rad=0.7)
    states = states.take(slice(1))
    tool, box = dynamics.scene(states, 0)
    anchors = box_model(np.eye(4), spacing_m=0.008).anchors
    first, *_, last = copies_of(dynamics, states, TINY).stages
    of_tool, of_box = np.split(first.cell_of.numpy(), [len(tool.cloud.scalars)])
    assert not set(of_tool) & set(of_box)
    assert 1 < len(set(of_box)) < len(anchors)
    for time, T_base_box in enumerate(box.T_base_body):
        for cell in set(of_box):
            members = transform(T_base_box, anchors[of_box == cell])
            np.testing.assert_allclose(first.p_base[time, cell], members.mean(axis=0), atol=1e-6)
    assert last.p_base.shape == (5, 2, 3)


def test_neighbours_are_the_nearest_of_each_earlier_copy_of_the_same_scene():
    size = VARIANTS["all earlier copies"]
    _, dynamics, states = two_pushes(size, turning_rad=0.3)
    stage = copies_of(dynamics, states, size).stages[0]
    near, points = stage.across_time, stage.p_base.shape[1] // 2
    for time in range(5):
        found = near.offsets_m[time, 3][~near.missing[time, 3]].norm(dim=1).sort().values
        distances_m = (stage.p_base[: max(time, 1), :points] - stage.p_base[time, 3]).norm(dim=2)
        nearest = distances_m.sort().values[:, : size.neighbours].flatten().sort().values
        np.testing.assert_allclose(found, nearest, atol=1e-5)


def test_vector_attention_matches_its_equation():
    _, dynamics, states = two_pushes(TINY)
    near = copies_of(dynamics, states, TINY).stages[0].across_time
    layer, x = VectorAttention(16, 0.01), torch.randn(*near.points.shape[:2], 16)
    q, k, v = layer.qkv(x.flatten(0, 1)).chunk(3, dim=1)
    i, j, offsets = 2 * x.shape[1] + 5, near.points[2, 5], near.offsets_m[2, 5] / 0.01
    delta = layer.position(offsets / (1 + offsets.norm(dim=1, keepdim=True) ** 2 / 9).sqrt())
    weights = layer.weigh(layer.relation(k[j].relu() - q[i].relu() + delta).relu()).softmax(dim=0)
    expected = layer.out((weights.repeat(1, 8) * (v[j] + delta)).sum(dim=0))
    torch.testing.assert_close(layer(x, near)[2, 5], expected)


def test_orthogonalising_recovers_a_stretched_rotation_and_never_mirrors():
    rng = np.random.default_rng(0)
    R, noise = Rotation.random(50, rng=rng).as_matrix(), rng.normal(size=(50, 3, 3))
    stretch = np.eye(3) + noise @ noise.swapaxes(1, 2)
    np.testing.assert_allclose(nearest_rotations(R @ stretch), R, atol=1e-9)
    np.testing.assert_allclose(np.linalg.det(nearest_rotations(noise)), 1)


def test_the_shipped_weights_push_a_box_wherever_it_stands():
    network, shift = load_network("transformer"), yaw_pose(0.0, np.array([-0.1, 0.2, 0.0]))
    scene, tips = box_scene([(0.6, 0.0)]), np.linspace((0.555, 0, 0.005), (0.615, 0, 0.005), 7)
    model, history = WorldModel(network, scene), resting_history(scene)
    here = model.rollout(history, tips[None]).T_base_objects[0, -1, 0]
    assert here[0, 3] > 0.62
    there = model.rollout(shift @ history, transform(shift, tips)[None]).T_base_objects[0, -1, 0]
    np.testing.assert_allclose(there[:3, 3], (shift @ here)[:3, 3], atol=0.001)
