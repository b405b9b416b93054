import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import transform, yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.model import Scene

from solids import box_model, box_scene, resting_history


def straight(start, move, steps=6):
    return (np.array(start) + np.arange(steps + 1)[:, None] * np.array(move))[None]


@pytest.fixture(scope="module")
def one_box(network):
    scene = box_scene([(0.6, 0.0)])
    return WorldModel(network, scene), resting_history(scene)


def test_a_central_push_carries_a_box_along_with_the_tool(one_box):
    model, history = one_box
    rollout = model.rollout(history, straight((0.552, 0, 0.005), (0.01, 0, 0)))
    # The stick closes a gap of 1 cm, and then pushes for 5 cm.
    np.testing.assert_allclose(rollout.T_base_objects[0, -1, 0, :3, 3], [0.65, 0, 0.02], atol=0.006)
    assert rollout.squeezes_m.mean() < 0.001


@pytest.mark.parametrize("side", [-1, 1])
def test_an_off_centre_push_turns_it_away(one_box, side):
    model, history = one_box
    T = model.rollout(
        history, straight((0.56, 0.02 * side, 0.005), (0.01, 0, 0), 3)
    ).T_base_objects[0, -1, 0]
    assert -side * np.arctan2(T[1, 0], T[0, 0]) > 0.2


def test_pressing_down_counts_as_squeezing(one_box):
    model, history = one_box
    assert (
        model.rollout(history, straight((0.6, 0, 0.045), (0, 0, -0.01), 1)).squeezes_m[0, 0] > 0.004
    )


def test_a_push_passes_to_a_neighbour_and_far_objects_stay_exactly_still(network, row_of_boxes):
    history = resting_history(row_of_boxes)
    poses = (
        WorldModel(network, row_of_boxes)
        .rollout(history, straight((0.46, 0, 0.005), (0.01, 0, 0), 3))
        .T_base_objects[0]
    )
    assert poses[-1, 1, 0, 3] - poses[0, 1, 0, 3] > 0.015
    assert (poses[:, 5] == history[0, 5].astype(np.float32)).all()


def test_shift_yaw_and_object_order_make_no_difference(network):
    scene = box_scene([(0.6, 0.0), (0.666, 0.021)])
    T_new_base = yaw_pose(2.0, np.array([0.3, -0.2, 0.1]))
    history = resting_history(scene)
    tips = straight((0.556, 0.011, 0.0052), (0.009, 0.002, 0), 3)
    expected = WorldModel(network, scene).rollout(history, tips).T_base_objects
    objects = {
        n: replace(m, T_base_object=T_new_base @ m.T_base_object)
        for n, m in reversed(scene.objects.items())
    }
    model = WorldModel(
        network,
        replace(scene, objects=objects, table_z_m=0.1),
        T_new_base[:3, :3] @ R_BASE_TOOL_DOWN,
    )
    moved = model.rollout(T_new_base @ history[:, ::-1], transform(T_new_base, tips)).T_base_objects
    assert np.abs(expected[0, -1] - history[0]).max(axis=(1, 2)).min() > 0.005
    np.testing.assert_allclose(
        moved[:, :, ::-1, :3, 3], (T_new_base @ expected)[..., :3, 3], atol=5e-4
    )


def test_a_path_gives_the_same_alone_as_among_hundreds(one_box):
    model, history = one_box
    rng = np.random.default_rng(0)
    tips = np.concatenate(
        [straight((0.555, y, 0.005), (0.01, 0, 0), 3) for y in rng.uniform(-0.05, 0.05, 600)]
    )
    together = model.rollout(history, tips).T_base_objects
    for i in (0, 511, 512, 599):
        np.testing.assert_allclose(
            model.rollout(history, tips[i : i + 1]).T_base_objects[0], together[i], atol=1e-4
        )


def test_bad_input_never_reaches_the_compiled_code(one_box):
    model, history = one_box
    with pytest.raises(InputError, match="finite"):
        model.rollout(history, straight((np.nan, 0, 0), (0, 0, 0)))
    with pytest.raises(InputError, match="shape"):
        model.rollout(history[:2], straight((0, 0, 0), (0, 0, 0)))


def test_a_tall_box_pushed_near_its_top_topples(network):
    half_m = np.array([0.012, 0.04, 0.04])
    box = box_model(yaw_pose(0.0, np.array([0.6, 0.0, 0.04])), half_m)
    scene = Scene({"box": box}, 0.0, Tool())
    tips = np.concatenate([straight((0.575, 0, z), (0.01, 0, 0), 8) for z in (0.005, 0.065)])
    rollouts = WorldModel(network, scene).rollout(resting_history(scene), tips)
    # It tips if μh exceeds half its depth, which is so above 4 cm.
    low, high = rollouts.T_base_objects[:, -1, 0, 2, 2]
    assert low > 0.98
    assert high < 0.3
    assert rollouts.uncertainty_rad[1, -1, 0] > 2 * rollouts.uncertainty_rad[0, -1, 0]


def test_twenty_objects_give_what_the_touched_one_gives_alone(network, one_box):
    model, history = one_box
    scene = box_scene([(0.6, 0.0), *((0.3 + i // 4 / 10, 0.2 + i % 4 / 10) for i in range(19))])
    tips = straight((0.556, 0.011, 0.005), (0.01, 0, 0))
    many = WorldModel(network, scene).rollout(resting_history(scene), tips)
    alone = model.rollout(history, tips)
    np.testing.assert_allclose(many.T_base_objects[:, :, :1], alone.T_base_objects, atol=1e-5)
    assert many.uncertainty_m[0, -1, 0] > 0
    assert not many.uncertainty_m[..., 1:].any()


def test_the_frozen_network_gives_pytorch_s_rollouts(network, row_of_boxes):
    model, history = WorldModel(network, row_of_boxes), resting_history(row_of_boxes)
    starts = np.random.default_rng(0).uniform((0.45, -0.05, 0.005), (0.46, 0.05, 0.02), (16, 1, 3))
    tips = starts + np.arange(6)[:, None] * (0.01, 0, 0)
    ours = model.rollout(history, tips).T_base_objects
    model._dynamics._forward = model._dynamics._live
    assert np.abs(ours[:, -1] - history[0]).max() > 0.02
    np.testing.assert_allclose(ours, model.rollout(history, tips).T_base_objects, atol=1e-4)


def test_a_first_use_is_silent_and_starts_no_telemetry(tmp_path):
    code = "import mrogwm_core.dynamics.weights as w, mrogwm_core.dynamics.contact.frozen as f\n"
    code += "f.frozen(w.load_network('contact'))"
    homes = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    ended = subprocess.run([sys.executable, "-c", code], env=homes, capture_output=True, check=True)
    assert ended.stdout + ended.stderr == b""
    assert [file.suffix for file in tmp_path.rglob("*") if file.is_file()] == [".onnx"]
