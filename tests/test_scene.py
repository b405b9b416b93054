from dataclasses import replace

import numpy as np
import pytest
import trimesh

from mrogwm_core.errors import InputError
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import Sighting, reconstruct
from mrogwm_core.scene.scanning import Scan
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.scene.views import View
from mrogwm_core.scene.voting import vote
from mrogwm_sim.cameras import SCAN_CAMERA, RayCaster, scan_poses
from mrogwm_sim.objects import Shape

from solids import HALF_M, box_distance_m

POSES = np.array(
    [yaw_pose(0.4, np.array([0.6, -0.04, 0.02])), yaw_pose(-1.0, np.array([0.63, 0.05, 0.02]))]
)
SIGHTINGS = {"left": Sighting(1, POSES[0]), "right": Sighting(2, POSES[1])}


@pytest.fixture(scope="module")
def views():
    mesh = trimesh.creation.box(2 * HALF_M)
    caster = RayCaster([Shape(name, mesh, (mesh.vertices,)) for name in SIGHTINGS])
    return [caster.render(SCAN_CAMERA, pose, POSES) for pose in scan_poses()]


@pytest.fixture(scope="module")
def scene(views):
    return reconstruct(views, SIGHTINGS, Tool(), SceneSettings())


def test_gaussians_lie_on_each_box_in_its_own_frame_and_face_outward(scene):
    assert scene.table_z_m == pytest.approx(0, abs=3e-4)
    for model in scene.objects.values():
        points, normals = model.surface()
        assert len(model.centres) == 5 * len(model.anchors)
        assert np.median(np.abs(box_distance_m(points))) < 5e-4
        assert np.abs(box_distance_m(points)).max() < 3e-3
        assert (box_distance_m(points + 0.003 * normals) > 0.001).mean() > 0.95


def test_a_saved_scene_comes_back_whole(scene):
    loaded = Scene.from_bytes(replace(scene, revision=7).to_bytes(), "memory")
    assert (list(loaded.objects), loaded.revision, loaded.tool) == (["left", "right"], 7, Tool())
    for name, model in scene.objects.items():
        np.testing.assert_equal(vars(loaded.objects[name]), vars(model))


def test_an_occluder_cannot_claim_the_point_behind_it():
    def wall(depth_m, label):
        images = np.zeros((3, 3, 3), np.uint8), np.full((3, 3), depth_m), np.full((3, 3), label)
        return View(Pinhole.from_fov(3, 3, 60), np.eye(4), *images)

    point, occluded = np.array([[0, 0, 1.0]]), [wall(1.0, 1), wall(0.98, 2), wall(0.98, 2)]
    assert vote(point, occluded, [1, 2]) == [1]
    assert vote(point, [wall(1.0, 1), wall(0.995, 2), wall(0.995, 2)], [1, 2]) == [2]


def test_an_object_in_no_view_is_named(views):
    with pytest.raises(InputError, match=r"ghost \(label 9\)"):
        reconstruct(
            views[:4], {**SIGHTINGS, "ghost": Sighting(9, np.eye(4))}, Tool(), SceneSettings()
        )


def test_a_scan_keeps_distinct_views_and_starts_again_if_an_object_moves(views):
    scan = Scan()
    for view in views[:3] * 2:
        scan.add(view, SIGHTINGS)
    assert len(scan.views) == 3
    scan.add(views[3], {"left": Sighting(1, POSES[1])})
    assert (len(scan.views), list(scan.objects)) == (1, ["left"])
