"""The planner's parts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from mrogwm_core.control.goals import Goal, Place
from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.control.rules import Region, Rules
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.geometry import outlines
from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.planning.agenda import tour
from mrogwm_core.planning.deadline import Deadline
from mrogwm_core.planning.floor_plan import FloorPlan
from mrogwm_core.planning.footprint import Footprint
from mrogwm_core.planning.icem import Optimiser, coloured_noise
from mrogwm_core.planning.keypoints import shift, walk
from mrogwm_core.planning.layout import Layout, Table
from mrogwm_core.planning.observer import Observer
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_core.planning.stalls import Attempt
from mrogwm_sim.world import upright_tool

from solids import box_model, box_scene, resting_history

CORNER = np.array([[[1.0, 0, 0], [1, 1, 0], [1, 1, 0], [1, 1, 2]]])
STILL = np.zeros((1, 4, 3))


def test_a_walk_goes_round_corners_and_rests_at_the_end():
    points = walk(np.zeros(3), CORNER, np.array([0.5, 1.5, 3.0, 9.0]))[0]
    np.testing.assert_allclose(points, [[0.5, 0, 0], [1, 0.5, 0], [1, 1, 1], [1, 1, 2]], atol=1e-9)


@given(st.floats(0, 5))
def test_shifted_keypoints_give_the_rest_of_the_same_path(travelled_m):
    start, further_m = np.zeros(3), np.linspace(0, 3, 7)
    expected = walk(start, CORNER, travelled_m + further_m)
    rest = walk(expected[0, 0], shift(start, CORNER, travelled_m), further_m)
    np.testing.assert_allclose(rest, expected, atol=1e-9)


class Toy:
    def __init__(self, **settings):
        self.wanted, self.rounds = np.random.default_rng(0).uniform(-0.05, 0.05, (4, 3)), []
        search = PlannerSettings(**settings).search()
        self.optimiser = Optimiser(search, np.random.default_rng(1))

    def miss(self, keypoints):
        return np.linalg.norm(keypoints - self.wanted, axis=-1).mean(axis=-1)

    def solve(self, affordable=lambda wanted: wanted):
        def score(keypoints):
            self.rounds.append(keypoints)
            return self.miss(keypoints)

        return self.optimiser.solve(score, lambda k: k, STILL, lambda count: STILL[:0], affordable)[
            0
        ]


def test_icem_solves_a_toy_task_and_keeps_to_the_rollouts_that_there_is_time_for():
    toy = Toy(iterations=40)
    assert toy.miss(toy.solve()) < 0.01  # from 0.05
    toy, allowed = Toy(), iter([30, 11, 0])
    toy.solve(lambda wanted: next(allowed))
    assert [len(candidates) for candidates in toy.rounds] == [30, 11]


def test_the_papers_search_samples_once_refits_only_the_mean_and_shifts_it_by_one_keypoint():
    toy = Toy(preset="paper", rollouts=4000)
    best = toy.solve()
    (first,) = toy.rounds
    ranked = first[toy.miss(first).argsort()]
    assert (best == ranked[0]).all()
    mean = ranked[:10].mean(axis=0)
    toy.optimiser.advance(mean[0] + 0.001, 10.0)
    toy.solve()
    np.testing.assert_allclose(toy.rounds[1].mean(axis=0), mean[[1, 2, 3, 3]], atol=0.004)
    np.testing.assert_allclose(toy.rounds[1].std(axis=0), first.std(axis=0), rtol=0.1)


@pytest.mark.parametrize("beta", [0, 1, 3])
def test_coloured_noise_has_unit_variance_and_its_power_law(beta):
    noise = coloured_noise(beta, 5000, np.random.default_rng(0))
    power = (np.abs(np.fft.rfft(noise, axis=1)) ** 2).mean(axis=(0, 2))
    assert noise.var() == pytest.approx(1, abs=0.03)
    assert power[1] / power[2] == pytest.approx(2**beta, rel=0.06)


@pytest.mark.parametrize("slowness", [1, 3, 6])
def test_rounds_shrink_to_meet_the_deadline_on_a_slow_machine(slowness):
    now_s = [0.0]
    deadline = Deadline(lambda: now_s[0])

    def roll_out(count):
        with deadline.timing(count):
            now_s[0] += slowness * (0.004 + 0.0005 * count)
        return count

    for _ in range(3):
        started_s, rollouts = now_s[0], 0
        deadline.start(0.2)
        roll_out(1)
        while count := deadline.affordable(96):
            rollouts += roll_out(count)
        roll_out(1)
        assert now_s[0] - started_s <= 0.2
    assert now_s[0] - started_s > 0.13
    assert rollouts >= 8


@given(st.integers(0, 1000))
def test_an_outlines_corners_enclose_the_hull_closely(seed):
    points = np.random.default_rng(seed).normal(size=(12, 2))
    hull = ConvexHull(outlines.corners(outlines.outline(points)), qhull_options="QJ")
    assert (points @ hull.equations[:, :2].T + hull.equations[:, 2]).max() < 1e-6
    assert hull.volume < 1.15 * ConvexHull(points).volume


@given(st.floats(-3, 3), st.floats(-3, 3))
def test_the_overlap_of_two_squares_is_the_least_shift_that_parts_them(x, y):
    a, b = Region(0, 0, 2, 2).outline(), Region(x, y, x + 2, y + 2).outline()
    expected = 2 - max(abs(x), abs(y))
    if min(abs(x), abs(y)) <= 2:
        assert outlines.overlap_m(a, b) == pytest.approx(expected, abs=1e-9)
    else:
        assert outlines.overlap_m(a, b) <= expected + 1e-9


@pytest.mark.parametrize(("half_height_m", "reach_y_m"), [(0.02, 0.038), (0.1, 0.03 + 0.101)])
def test_a_footprint_is_grown_by_the_stick_and_if_tall_by_the_hand(half_height_m, reach_y_m):
    pose = yaw_pose(0, np.array([0.6, 0, half_height_m]))
    surface = box_model(pose, np.array([0.03, 0.03, half_height_m])).surface()[0]
    footprint = Footprint(surface, pose, Tool(), upright_tool(np.zeros(3)))
    assert footprint.ring[:, 1].max() == pytest.approx(reach_y_m, abs=0.002)


def layout_of(xys, rules=Rules()):
    scene = box_scene(xys)
    return Layout(Table(scene, Workspace(), rules), resting_history(scene)[0], R_BASE_TOOL_DOWN)


@pytest.mark.parametrize(
    ("aim", "contact"),
    [
        (Place("", (0.7, 0.0)), (-0.038, 0)),
        (Place("", (0.6, -0.1)), (0, 0.038)),
        (Place("", (0.7, 0.0), yaw_rad=1.0), (-0.038, -0.012)),
    ],
)
def test_the_cheapest_contact_is_behind_the_box_and_off_centre_to_turn_it(aim, contact):
    errand = layout_of([(0.6, 0.0)]).errand(0, aim, ())
    prices_m = errand.prices_m(errand.footprint.T_base_object, np.array([0.6, 0, 0.1]))
    np.testing.assert_allclose(errand.footprint.ring[prices_m.argmin(), :2], contact, atol=0.009)


def test_a_tour_zigzags_and_keeps_clear_of_a_keep_out_region():
    def sides(rules):
        layout = layout_of([(0.5, 0.0), (0.6, 0.0), (0.7, 0.0)], rules)
        aims = Goal.clear("abc").aims
        errands = {i: layout.errand(i, aim, ()) for i, aim in enumerate(aims)}
        return [(e.index, e.aim.side) for e in tour(errands, {}, np.array([0.5, -0.05, 0.01]))]

    assert sides(Rules()) == [(0, 1), (1, -1), (2, 1)]
    assert {side for _, side in sides(Rules(keep_out={"a": (0.3, 0.1, 0.8, 0.3, 0.05)}))} == {-1}


def test_a_way_round_a_wall_is_as_long_as_geometry_says():
    floor = FloorPlan(Workspace())
    toll = 1 + 1000.0 * (floor.clearance_m([Region(0.2, -0.02, 0.6, 0.02).outline()]) < 0)
    start, goal = np.array([0.45, -0.17]), np.array([0.45, 0.17])
    expected_m = 2 * np.hypot(0.15, 0.15) + 0.04 - 0.34
    assert floor.at(floor.delay_m(toll, goal), start) == pytest.approx(expected_m, abs=0.02)
    assert outlines.bearing(floor.lure(toll, start, goal) - start) == pytest.approx(0.75, abs=0.15)
    assert floor.lure(toll, start, np.array([0.7, -0.1])) is None


@pytest.mark.parametrize(
    ("tip_m_s", "object_m_s", "stalled_s"), [(0.0, 0.0, 6), (0.05, 0.0, 14.5), (0.05, 0.01, None)]
)
def test_a_stall_is_noticed_soon_if_all_is_still_and_later_if_the_tool_only_wanders(
    tip_m_s, object_m_s, stalled_s
):
    scene, attempt = box_scene([(0.4, 0.0)]), Attempt()
    table, poses = Table(scene, Workspace(), Rules()), resting_history(scene)[0]

    def stalls(time_s):
        poses[0, 0, 3] = 0.4 + object_m_s * time_s
        errand = Layout(table, poses, R_BASE_TOOL_DOWN).errand(0, Place("", (0.7, 0.0)), ())
        attempt.observe(time_s, errand, np.array([0.3, tip_m_s * time_s, 0.01]))
        return attempt.has_stalled

    assert next(filter(stalls, np.arange(0, 20, 0.5)), None) == stalled_s


def test_a_contact_that_gets_nowhere_gives_way_to_another():
    errand, attempt = layout_of([(0.6, 0.0)]).errand(0, Place("", (0.7, 0.0)), ()), Attempt()
    pose, tip = errand.footprint.T_base_object, np.array([0.56, 0.0, 0.01])
    best = [attempt.observe(i / 2, errand, tip).prices_m(pose, tip).argmin() for i in range(12)]
    assert best[0] == best[2] != best[-1]


def test_a_late_pose_does_not_look_like_a_stop():
    observer = Observer()
    observer.tool.add(1.1, np.eye(4))
    for time_s in np.arange(0, 1, 0.03):
        observer.objects["cup"].add(time_s, upright_tool(np.array([0.05 * time_s, 0, 0])))
    np.testing.assert_allclose(np.diff(observer.at(1.1, ["cup"]).T_base_history[:, 0, 0, 3]), 0.01)


def test_only_an_arm_that_trails_its_target_counts_as_soft():
    def lag_m(behind_m):
        observer = Observer()
        for time_s in np.arange(10) * 0.05:
            observer.observe_target(time_s, upright_tool(np.array([0.05 * time_s + 0.0025, 0, 0])))
            observer.tool.add(
                time_s - 0.1, upright_tool(np.array([0.05 * time_s - 0.005 - behind_m, 0, 0]))
            )
        return observer.at(0.45, []).lag_m

    assert not lag_m(0.002).any()
    np.testing.assert_allclose(lag_m(0.012), (0.009, 0, 0), atol=1e-9)
