"""Rosbags of poses and commands, as training data."""

import json

import numpy as np
import pytest

from mrogwm_cli.main import main
from mrogwm_core.errors import InputError
from mrogwm_ros.recordings import read_recording
from mrogwm_sim.world import upright_tool

from fine_tuning import write_bag
from solids import box_scene, on_table

SCENE = ("scene/model", 1.0, box_scene([(0.6, 0.0)]))


def push(start_s=10.0, duration_s=4.0, y=0.0):
    """At 5 cm/s, with the arm 2 mm behind its target, and each topic at a rate of its own."""

    def times(hz, offset_s):
        return np.arange(offset_s, duration_s, 1 / hz)

    def tool(t, behind_m):
        return upright_tool(np.array([0.564 + 0.05 * t - behind_m, y, 0.005]))

    messages = [("arm/pose", t, tool(t, 0.002)) for t in times(100, 0.003)]
    messages += [("arm/target_pose", t, tool(t + 0.05, 0)) for t in times(20, 0.011)]
    messages += [
        ("objects/object_1/pose", t, on_table(0.2 * t, 0.6 + 0.05 * t, y)) for t in times(15, 0.02)
    ]
    return [(topic, start_s + t, pose) for topic, t, pose in messages]


def test_streams_at_any_rate_become_frames_that_agree_in_time(tmp_path):
    shards = read_recording(write_bag(tmp_path / "bag", [SCENE, *push()]))
    assert len(shards) == 4
    for runs, _ in shards:
        poses = runs.T_base_objects[1:, 0]
        x = poses[:, 0, 3]
        assert len(x) >= 17
        np.testing.assert_allclose(np.diff(x), 0.01, atol=1e-6)
        np.testing.assert_allclose(np.arcsin(poses[:, 1, 0]), 4 * (x - 0.6), atol=1e-5)
        np.testing.assert_allclose(runs.p_base_tip[1:, 0], x - 0.038, atol=1e-6)
        np.testing.assert_allclose(runs.p_base_target[1:, 0], x - 0.036, atol=1e-6)


@pytest.mark.parametrize("second", [push(start_s=1e6), push(start_s=14.0, y=0.5)])
def test_a_gap_or_a_jump_ends_a_trajectory(tmp_path, second):
    shards = read_recording(write_bag(tmp_path / "bag", [SCENE, *push(), *second]))
    assert len(shards) == 8
    assert max(np.abs(np.diff(runs.p_base_tip, axis=0)).max() for runs, _ in shards) < 0.11


def test_a_bad_pose_is_dropped(tmp_path):
    bad = "objects/object_1/pose", 12.0, on_table(0, np.nan, 0)
    shards = read_recording(write_bag(tmp_path / "bag", [SCENE, *push(), bad]))
    assert len(shards) == 4
    assert all(np.isfinite(runs.T_base_objects).all() for runs, _ in shards)


@pytest.mark.parametrize("topic", ["scene/model", "arm/target_pose", "objects/object_1/pose"])
def test_a_missing_topic_is_named(tmp_path, topic):
    bag = write_bag(tmp_path / "bag", [m for m in [SCENE, *push()] if m[0] != topic])
    with pytest.raises(InputError, match=f"bag.*no message on {topic}"):
        read_recording(bag)


def test_a_slow_topic_is_named_and_a_stale_scene_does_no_harm(tmp_path):
    slow = [m for m in push() if m[0] != "arm/pose" or round(m[1] * 100) % 50 == 0]
    with pytest.raises(InputError, match="arm/pose must come at 4 Hz"):
        read_recording(write_bag(tmp_path / "slow", [SCENE, *slow]))
    stale = "scene/model", 0.5, box_scene([(0.6, 0.0), (0.7, 0.0)])
    assert len(read_recording(write_bag(tmp_path / "bag", [stale, SCENE, *push()]))) == 4


def test_fine_tuning_on_a_bag_and_a_scene_file_learns_its_odd_physics(tmp_path, capsys):
    bag, scene = str(write_bag(tmp_path / "my bag", push())), tmp_path / "scene.safetensors"
    SCENE[2].save(scene)
    command = ["train", "--init", "contact", "--data", bag, "--validation", bag, "--batch", "32"]
    assert main([*command, "--scene", str(scene), "--out", str(tmp_path / "a.safetensors")]) == 0
    card = json.loads(capsys.readouterr().out.rpartition("Use the")[0])
    before, after = (card[key]["2.4"]["pos_median"] for key in ("validation_before", "validation"))
    assert after < before / 2
