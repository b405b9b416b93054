import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mrogwm_core.geometry.poses import displacement, make_pose
from mrogwm_core.tracking.tracker import Tracker
from mrogwm_sim.cameras import RayCaster
from mrogwm_sim.sensors import FIXED_CAMERA, FIXED_POSES, Imperfections
from mrogwm_sim.world import upright_tool

from solids import box_scene, box_shape, on_table

START, AWAY = on_table(0, 0.6, 0), on_table(0, -5, 0)
COVER = box_shape("cover", (0.2, 0.2, 0.002))
OVERHEAD = make_pose(np.eye(3), np.array([0.65, 0, 0.12]))


class Lab:
    def __init__(self, network):
        self.tracker = Tracker(network, box_scene([(0.6, 0)]), {"object_1": 1})
        self.time_s = 0.0
        self._caster = RayCaster([box_shape("box")], [COVER.mesh])
        self._spoil = Imperfections(FIXED_CAMERA, np.random.default_rng(0))

    def show(self, T_base_box, frames=1, covered=False, tip=(0.3, 0, 0.3)):
        solids = np.array([T_base_box, OVERHEAD if covered else AWAY])
        views = [self._caster.render(FIXED_CAMERA, pose, solids) for pose in FIXED_POSES]
        for _ in range(frames):
            self.time_s += 0.1
            self.tracker.update(
                self.time_s, list(map(self._spoil, views)), upright_tool(np.array(tip))
            )
        return self.tracker.poses.get("object_1")


@pytest.fixture
def lab(network):
    return Lab(network)


def test_it_follows_a_slide_and_a_turn_and_does_not_jitter_at_rest(lab):
    assert (lab.show(START, 5) == START).all()
    for step in range(1, 12):
        truth = on_table(0.08 * step, 0.6 + 0.005 * step, -0.003 * step)
        shift_m, turn_rad = displacement(truth, lab.show(truth))
        assert shift_m < 0.001
        assert turn_rad < 0.03


def test_it_finds_a_box_that_fell_over_between_frames(lab):
    lab.show(START)
    fallen = make_pose(
        Rotation.from_euler("xz", (90, 20), degrees=True).as_matrix(), np.array([0.62, -0.06, 0.03])
    )
    found = lab.show(fallen, 3)
    assert displacement(fallen, found)[0] < 0.002
    assert abs(found[:3, 2] @ fallen[:3, 2]) > 0.99


def test_a_hidden_box_is_kept_and_goes_where_the_tool_pushes_it_but_not_for_ever(lab):
    lab.show(START, tip=(0.56, 0, 0.005))
    assert (lab.show(START, 12, covered=True, tip=(0.56, 0, 0.005)) == START).all()
    poses = [
        lab.show(on_table(0, 0.598 + 0.005 * n, 0), covered=True, tip=(0.56 + 0.005 * n, 0, 0.005))
        for n in range(1, 13)
    ]
    assert poses[5][0, 3] == pytest.approx(0.628, abs=0.004)
    assert poses[-1] is None
    assert "out of sight" in lab.tracker.lost["object_1"]


def test_a_push_that_ends_out_of_sight_loses_the_box_and_a_refined_scene_does_not_revive_it(
    lab, network
):
    for n in range(5):
        lab.show(START, covered=True, tip=(0.56 + 0.005 * n, 0, 0.005))
    assert lab.show(START, 15, covered=True, tip=(0.58, 0, 0.005)) is None
    lab.tracker = Tracker(network, box_scene([(0.6, 0)]), {"object_1": 1}, earlier=lab.tracker)
    assert lab.show(START, covered=True) is None
    assert lab.tracker.lost == {"object_1": "it has come to rest out of sight"}


def test_it_says_when_the_box_is_gone_and_takes_it_up_again_elsewhere(lab):
    lab.show(START)
    assert lab.show(AWAY, 7) is None
    assert lab.tracker.lost == {"object_1": "it is not where it was"}
    elsewhere = on_table(0.3, 0.52, 0.13)
    assert displacement(elsewhere, lab.show(elsewhere, 2))[0] < 0.002
    assert not lab.tracker.lost
