from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from mrogwm_core.errors import InputError
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import make_pose, transform, yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.anchors import adapt, seed_anchors
from mrogwm_core.scene.calibration import disagreements
from mrogwm_core.scene.clouds import Cloud, Sighting, vote
from mrogwm_core.scene.decoders import ShapeDecoders
from mrogwm_core.scene.descent import Descent
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import Reconstruction, reconstruct
from mrogwm_core.scene.scanning import Scan
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.scene.views import View
from mrogwm_sim.cameras import SCAN_CAMERA, RayCaster, scan_poses
from mrogwm_sim.capture import capture
from mrogwm_sim.evaluation.scene import compare
from mrogwm_sim.layouts import Layout

from solids import box_distance_m, box_shape, on_table

SHAPES = [box_shape("left"), box_shape("right")]
POSES = np.array([on_table(0.4, 0.6, -0.04), on_table(-1.0, 0.63, 0.05)])
LABELS = {"left": 1, "right": 2}


def fit(views, labels=LABELS, **settings):
    return reconstruct(views, labels, Tool(), SceneSettings(**settings))


def errors_m(scene):
    return np.abs(np.concatenate([box_distance_m(m.surface()[0]) for m in scene.objects.values()]))


@pytest.fixture(scope="module")
def views():
    return capture(SHAPES, POSES)


@pytest.fixture(scope="module")
def scene(views):
    return fit(views)


@pytest.mark.parametrize("yaw_rad", np.linspace(0, np.pi, 4, endpoint=False))
def test_a_camera_that_is_off_to_the_side_of_a_rod_is_found_however_the_rod_lies(yaw_rad):
    rod, pose = box_shape("rod", (0.12, 0.01, 0.02)), on_table(yaw_rad, 0.6, 0.0)
    views = capture([rod], pose[None])
    assert not any(disagreements(view, {"rod": 1}) for view in views)
    top = max(views, key=lambda view: view.T_base_camera[2, 3])
    error = yaw_pose(0.0, 0.08 * pose[:3, 1])
    assert disagreements(replace(top, T_base_camera=error @ top.T_base_camera), {"rod": 1})


def test_the_descent_is_pytorchs_adam():
    ours, theirs = (torch.linspace(-1, 2, 5).requires_grad_() for _ in range(2))
    descent, adam = Descent([ours], 0.2), torch.optim.Adam([theirs], lr=0.1, eps=1e-12)
    for _ in range(20):
        adam.zero_grad()
        (ours**4 + theirs**4).sum().backward()
        descent.step(0.5)
        adam.step()
    torch.testing.assert_close(ours, theirs)


def test_gaussians_lie_on_each_box_in_its_own_frame_and_face_outward(scene):
    assert scene.table_z_m == pytest.approx(0, abs=3e-4)
    assert np.median(errors_m(scene)) < 3e-4
    assert errors_m(scene).max() < 3e-3
    for model in scene.objects.values():
        points, normals = model.surface()
        assert (len(model.centres), model.latents.shape[1]) == (5 * len(model.anchors), 32)
        assert (box_distance_m(points + 0.003 * normals) > 0.001).mean() > 0.95


def test_the_background_is_the_table_within_10_cm(scene):
    points = scene.background.centres
    gaps_m = np.min(
        [box_distance_m(transform(np.linalg.inv(pose), points)) for pose in POSES], axis=0
    )
    assert np.abs(points[:, 2]).max() < 0.001
    assert 0.09 < gaps_m.max() < 0.101


def test_a_saved_scene_comes_back_whole(scene, tmp_path):
    replace(scene, revision=7).save(tmp_path / "scene.safetensors")
    loaded = Scene.load(tmp_path / "scene.safetensors")
    assert (list(loaded.objects), loaded.revision, loaded.tool) == (["left", "right"], 7, Tool())
    assert loaded.decoders == ShapeDecoders.load().fingerprint()
    for a, b in zip(
        [*loaded.objects.values(), loaded.background],
        [*scene.objects.values(), scene.background],
        strict=True,
    ):
        np.testing.assert_equal(vars(a), vars(b))


def test_a_fit_leaves_the_shared_decoders_alone_and_the_tool_gets_gaussians_of_its_own():
    world = Layout(SHAPES, POSES).world(np.array([0.52, 0.0, 0.03]))
    caster, shared = RayCaster(SHAPES, world.link_meshes()), ShapeDecoders.load()
    views = [caster.render(SCAN_CAMERA, pose, world.T_base_solids()) for pose in scan_poses()[::3]]
    views = [replace(view, T_base_tool=world.T_base_tool()) for view in views]
    scene = Reconstruction(views, LABELS, Tool(), SceneSettings(fit_steps=30)).fit(shared)
    assert shared.fingerprint() == ShapeDecoders.load().fingerprint()
    x, y, z = scene.tool_model.centres.T
    assert np.median(np.hypot(x, y)[(z > -0.07) & (z < -0.005)]) == pytest.approx(0.008, abs=0.001)
    assert np.ptp(y) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("conditions", ["noisy", "field"])
def test_noise_holes_and_ragged_masks_on_a_raised_table(views, conditions):
    raised = yaw_pose(0.0, np.array([0, 0, 0.12]))
    scene = fit([view.rebased(raised) for view in capture(SHAPES, POSES, conditions)])
    assert scene.table_z_m == pytest.approx(0.12, abs=5e-4)
    assert np.median(errors_m(scene)) < 7e-4
    assert errors_m(scene).max() < 0.008


def test_the_fit_earns_its_time_on_noisy_depth(views):
    noisy = capture(SHAPES, POSES, "noisy")[::2]
    before, after = (
        compare(fit(noisy, fit_steps=n), views[1::4])["depth_error_mean"] for n in (0, 96)
    )
    assert after < 0.8 * before


def test_the_papers_preset_fits_the_background_too(views):
    scene = fit(views[::4], preset="paper", fit_steps=40)
    assert np.median(errors_m(scene)) < 5e-4
    assert scene.background.latents[:, :16].any()


def test_a_tilted_table_is_refused(views):
    tilt = make_pose(np.array([[1, 0, 0], [0, 0.996, -0.0872], [0, 0.0872, 0.996]]), np.zeros(3))
    with pytest.raises(InputError, match=r"tilted by 5\.0°"):
        fit([view.rebased(tilt) for view in views[::8]])


def test_an_object_in_no_view_is_named(views):
    with pytest.raises(InputError, match=r"ghost \(label 9\)"):
        fit(views[:4], {**LABELS, "ghost": 9})


def test_views_after_a_turn_add_the_far_side_and_keep_the_frame():
    def faces_covered(scene):
        normals = scene.objects["left"].surface()[1]
        return sum((normals @ face > 0.9).sum() > 40 for face in [*np.eye(3), *-np.eye(3)])

    scan, cpu = Scan(Tool(), SceneSettings(views=1)), torch.device("cpu")
    view = capture(SHAPES[:1], POSES[:1], "field")[0]
    for _ in range(3):
        scan.add(replace(view, T_base_objects={}), {"left": 1})
    assert scan.new_views == 1
    *_, first = scan.fitting(cpu)
    T_base_object = first.objects["left"].T_base_object
    T_base_moved = on_table(3.5, 0.57, 0.06)
    given = T_base_moved @ np.linalg.inv(POSES[0]) @ T_base_object
    scan.add(
        replace(capture(SHAPES[:1], T_base_moved[None], "field")[0], T_base_objects={1: given}),
        {"left": 1},
    )
    assert scan.new_views == 1
    *_, second = scan.fitting(cpu)
    assert (faces_covered(first), faces_covered(second)) == (3, 5)
    points = transform(np.linalg.inv(POSES[0]) @ T_base_object, second.objects["left"].centres)
    assert np.median(np.abs(box_distance_m(points))) < 0.001


def test_a_scan_ignores_blank_masks_specks_and_nudges(views):
    scan, view = Scan(Tool(), SceneSettings(views=1, fit_steps=0)), views[0]
    scan.add(replace(view, labels=0 * view.labels), {})
    assert scan.new_views == 0
    specked = view.labels.copy()
    specked[200, 100] = 7
    scan.add(replace(view, labels=specked), {**LABELS, "speck": 7})
    *_, scene = scan.fitting(torch.device("cpu"))
    assert list(scene.objects) == list(LABELS)
    scan.add(views[9].rebased(yaw_pose(0.0, np.array([0.007, 0, 0]))), LABELS)
    assert scan.new_views == 0


def test_the_floor_clears_a_table_that_is_slightly_tilted(views):
    tilt = make_pose(Rotation.from_euler("x", 1.5, degrees=True).as_matrix(), np.zeros(3))
    scene = fit([view.rebased(tilt) for view in views[::8]], fit_steps=0)
    assert scene.table_top_m == pytest.approx(
        transform(tilt, np.array([0.6, 0.45, 0]))[2], abs=0.001
    )


def test_an_occluder_cannot_claim_the_point_behind_it():
    def wall(depth_m, own):
        images = np.zeros((3, 3, 3), np.uint8), np.full((3, 3), depth_m), np.ones((3, 3), int)
        return Sighting(
            View(Pinhole.from_fov(3, 3, 60), np.eye(4), *images), np.full((3, 3), own), np.eye(4)
        )

    point = np.array([[0, 0, 1.0]])
    assert vote(point, [wall(1.0, True), wall(0.98, False), wall(0.98, False)]).all()
    assert not vote(point, [wall(1.0, True), wall(0.995, False), wall(0.995, False)]).any()


def test_faded_anchors_go_and_pulled_gaussians_grow_new_ones():
    points = np.random.default_rng(0).uniform((0, 0, 0.005), (0.04, 0.01, 0.005), (200, 3))
    anchors = seed_anchors(Cloud(points, points * 0 + (0, 0, 1), points * 0), 0, 0.01)
    opacities, pulls = torch.ones(4, 5), torch.ones(4, 5)
    opacities[1], pulls[3, 0] = 0.01, 9.0
    anchors.offsets[3, 0, 0] = anchors.offsets[0, 0, 1] = 0.008  # only the first is pulled
    cells = adapt(anchors, opacities, pulls, 0.01).p_anchor
    np.testing.assert_allclose(
        cells, [[x, 0.005, 0.005] for x in (0.005, 0.025, 0.035, 0.045)], atol=1e-7
    )
