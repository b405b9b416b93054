import json

import imageio.v2 as imageio
import numpy as np
import pytest
import trimesh

from mrogwm_cli.main import main
from mrogwm_core.control import kinematics
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import transform, yaw_pose
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.evaluation.mujoco_peer import MujocoPeer
from mrogwm_sim.layouts import Layout
from mrogwm_sim.objects import load_shape, mesh_files
from mrogwm_sim.table import TABLE_CENTRE_M
from mrogwm_sim.world import World, upright_tool

from solids import HALF_M, box_shape


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my blöcks")
    trimesh.creation.box(2 * HALF_M).export(folder / "box.STL", "stl")
    trimesh.creation.cylinder(0.03, 0.04).export(folder / "puck.obj")
    return folder


def test_the_pools_share_no_object():
    pools = [
        {file.stem for file in mesh_files(pool)} for pool in ("test", "validation", "training")
    ]
    assert [len(pool) for pool in pools] == [10, 5, 63]
    assert len(set.union(*pools)) == 78


def test_a_mesh_in_millimetres_is_refused_with_the_remedy(tmp_path):
    trimesh.creation.box((60, 60, 40)).export(tmp_path / "box.ply")
    with pytest.raises(InputError, match=r"box\.ply.*millimetres"):
        load_shape(tmp_path / "box.ply")


def test_a_layout_follows_the_protocol_and_repeats():
    benchmark = Benchmark(tuple(mesh_files("validation")), seed=3)
    layout = benchmark.layout(3)
    assert len({shape.name for shape in layout.shapes}) == 4
    np.testing.assert_array_equal(layout.T_base_objects, benchmark.layout(3).T_base_objects)
    for shape, pose in zip(layout.shapes, layout.T_base_objects, strict=True):
        vertices = transform(pose, np.concatenate(shape.hulls))
        assert abs(vertices[:, 2].min()) < 0.002
        assert np.linalg.norm(vertices[:, :2], axis=1).max() < 0.791
        assert np.linalg.norm((pose[:3, 3] - TABLE_CENTRE_M)[:2]) <= 0.2


def test_both_engines_push_a_box_as_far_as_the_tool_goes(blocks):
    layout = Layout([load_shape(blocks / "box.STL")], yaw_pose(0, np.array([0.6, 0, 0.02]))[None])
    tips = np.linspace((0.552, 0, 0.01), (0.602, 0, 0.01), 21)
    world = layout.world(tips[0])
    peer = MujocoPeer(world, 1).rollout(np.array([[layout.T_base_objects] * 3]), tips[None, ::4])
    for tip in tips[1:]:
        world.step(upright_tool(tip))
    np.testing.assert_allclose(world.T_base_tool()[:3, 3], tips[-1], atol=5e-4)
    for poses in (world.T_base_objects(), peer[0, -1]):
        np.testing.assert_allclose(poses[0, :3, 3], [0.64, 0, 0.02], atol=0.002)


def test_the_demo_pushes_a_users_meshes_and_leaves_a_video(blocks, tmp_path):
    video = tmp_path / "new folder" / "demo.mp4"
    assert main(["demo", "--seed", "1", "--objects", str(blocks), "--video", str(video)]) == 0
    with imageio.get_reader(video) as reader:
        first, *_, last = reader.iter_data()
    assert (np.abs(first.astype(int) - last) > 60).mean() > 0.01


def measure(tmp_path, *command):
    assert (
        main(
            [*command, "--pool", "validation", "--seed", "1", "--json", str(tmp_path / "out.json")]
        )
        == 0
    )
    return json.loads((tmp_path / "out.json").read_text())


def test_eval_planning_succeeds_on_unseen_objects(tmp_path):
    report = measure(tmp_path, "eval", "planning", "--episodes", "4", "--workers", "2")
    assert [len(episode["objects"]) for episode in report["episodes"]] == [1, 2, 3, 4]
    assert report["success_rate"] >= report["settled_rate"] >= 0.75
    for episode in report["episodes"]:
        assert episode["success"] == (episode["final_distance"] < 0.01)


def test_the_shipped_weights_beat_the_simple_baselines(tmp_path):
    report = measure(tmp_path, "eval", "prediction", "--scenes", "4", "--workers", "1")
    for errors in (report["0.4"], report["2.4"]):
        assert errors["model"]["pos_median"] < 0.7 * errors["constant_velocity"]["pos_median"]
        assert errors["mujoco"]["pos_median"] < 0.5 * errors["static"]["pos_median"]


def test_the_speed_benchmark_runs_both_on_paths_that_touch(tmp_path):
    report = measure(
        tmp_path, "bench", "rollouts", "--scenes", "1", "--paths", "16", "--workers", "2"
    )
    assert report["moving_step_share"] > 0.1
    assert {"rollouts_per_s", "mujoco_rollouts_per_s", "first_call_s"} <= report.keys()


def test_eval_scene_and_eval_tracking_find_millimetres(tmp_path):
    scene = measure(tmp_path, "eval", "scene", "--scenes", "2", "--workers", "1")
    assert scene["surface_error_median"] < 0.001
    assert scene["mask_iou"] > 0.93
    assert scene["psnr_db"] > 20
    tracking = measure(tmp_path, "eval", "tracking", "--scenes", "2", "--workers", "1")
    assert 0 < tracking["pos_median"] < 0.002
    assert tracking["lost_share"] == 0


def test_the_planner_succeeds_on_tracked_poses(tmp_path):
    options = ["--episodes", "1", "--poses", "tracked", "--workers", "1"]
    assert measure(tmp_path, "eval", "planning", *options)["success_rate"] == 1


@pytest.mark.parametrize("z_m", [0.01, 0.15, 0.3])
def test_the_closed_form_reach_and_forearm_agree_with_the_simulated_arm(z_m):
    world = World([box_shape("box")])
    reach_m = kinematics.reach_m(z_m, world.tool.hand_to_tip_m)
    for radius_m, reached in [(0.5, True), (reach_m - 0.003, True), (reach_m + 0.006, False)]:
        tip = np.array([0.96 * radius_m, 0.28 * radius_m, z_m])
        world.place_tool(tip)
        assert (np.linalg.norm(world.T_base_tool()[:3, 3] - tip) < 0.001) == reached
        wrist, elbow = kinematics.wrist_and_elbow(tip, world.tool.hand_to_tip_m)
        if reached:  # links 4 and 6 have their origins there
            misses_m = world.T_base_links()[[6, 4], :3, 3] - [wrist, elbow]
            assert np.linalg.norm(misses_m, axis=1).max() < 0.05
