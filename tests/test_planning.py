import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrogwm_core.control.goals import PushGoal
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.planning.detours import Detours
from mrogwm_core.planning.footprint import Footprint
from mrogwm_core.planning.icem import optimise
from mrogwm_core.planning.keypoints import shift, walk
from mrogwm_core.planning.observer import Observation, Observer
from mrogwm_core.planning.planner import Planner
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_sim.world import upright_tool

from solids import box_model, box_scene, resting_history

CORNER = np.array([[[1.0, 0, 0], [1, 1, 0], [1, 1, 0], [1, 1, 2]]])


def test_a_walk_goes_round_corners_and_rests_at_the_end():
    points = walk(np.zeros(3), CORNER, np.array([0.5, 1.5, 3.0, 9.0]))[0]
    np.testing.assert_allclose(points, [[0.5, 0, 0], [1, 0.5, 0], [1, 1, 1], [1, 1, 2]], atol=1e-9)


@given(st.floats(0, 5))
def test_shifted_keypoints_give_the_rest_of_the_same_path(travelled_m):
    start, further_m = np.zeros(3), np.linspace(0, 3, 7)
    expected = walk(start, CORNER, travelled_m + further_m)
    rest = walk(expected[0, 0], shift(start, CORNER, travelled_m), further_m)
    np.testing.assert_allclose(rest, expected, atol=1e-9)


def test_icem_solves_a_toy_task_and_stops_when_time_is_up():
    wanted, calls = np.random.default_rng(0).uniform(-0.05, 0.05, (4, 3)), []

    def score(keypoints):
        calls.append(len(keypoints))
        return np.linalg.norm(keypoints - wanted, axis=2).mean(axis=1)

    def solve(has_time):
        start, settings = np.zeros((1, 4, 3)), PlannerSettings(iterations=40)
        return optimise(
            score, lambda k: k, start, start[:0], settings, np.random.default_rng(1), has_time
        )

    assert score(solve(lambda: True))[0] < 0.01  # from 0.05
    calls.clear()
    solve(lambda: False)
    assert calls == [PlannerSettings().rollouts]


def test_a_footprint_is_the_box_grown_by_the_stick():
    model = box_scene([(0.6, 0.1)]).objects["object_1"]
    footprint = Footprint(
        model.surface()[0], model.T_base_object, Tool(), upright_tool(np.zeros(3))
    )
    np.testing.assert_allclose(
        footprint.radius_m(np.array([0, -np.pi / 2, np.pi / 4])), [0.038, 0.038, 0.049], atol=0.001
    )


def test_a_tall_objects_footprint_is_grown_by_the_hand_too():
    model = box_model(yaw_pose(0, np.array([0.6, 0, 0.1])), np.array([0.03, 0.03, 0.1]))
    footprint = Footprint(
        model.surface()[0], model.T_base_object, Tool(), upright_tool(np.zeros(3))
    )
    assert footprint.radius_m(np.pi / 2) == pytest.approx(0.03 + 0.101, abs=0.002)


@pytest.mark.parametrize(("tip_speed_m_s", "detour_times_s"), [(0.05, []), (0.0, [6, 7, 8, 9])])
def test_a_detour_comes_only_when_neither_object_nor_tip_gets_anywhere(
    tip_speed_m_s, detour_times_s
):
    goal = PushGoal("cup", (0.6, 0.1))
    detours = Detours(goal, Workspace(), np.random.default_rng(0))
    aims = [
        detours.aim(t, np.array([0.6, 0]), np.array([0.5, tip_speed_m_s * t])) for t in range(14)
    ]
    assert [t for t, aim in enumerate(aims) if aim != goal] == detour_times_s


def test_a_late_pose_does_not_look_like_a_stop():
    observer = Observer()
    observer.T_base_tool = np.eye(4)
    for time_s in np.arange(0, 1, 0.03):
        observer.objects["cup"].add(time_s, upright_tool(np.array([0.05 * time_s, 0, 0])))
    np.testing.assert_allclose(np.diff(observer.at(1.1, ["cup"]).T_base_history[:, 0, 0, 3]), 0.01)


@pytest.fixture
def plan_for(network):
    scene = box_scene([(0.6, 0.0)])
    planner = Planner(network, scene, Workspace(), PlannerSettings(), seed=1)

    def plan(time_s, tip, goal_xy):
        seen = Observation(
            time_s, resting_history(scene), upright_tool(np.array(tip)), np.array(tip)
        )
        return planner.plan(seen, PushGoal("object_1", goal_xy))

    return plan


def test_a_plan_pushes_toward_the_goal_and_the_next_joins_it_without_a_jump(plan_for):
    first = plan_for(0.0, (0.5, 0.01, 0.02), (0.68, 0.0))
    assert np.abs(first.T_base_objects["object_1"][-1, :2, 3] - (0.68, 0.0)).max() < 0.02
    speeds = np.linalg.norm(np.diff(first.path.p_base_tips, axis=0), axis=1) / np.diff(
        first.path.times_s
    )
    assert speeds.max() < 0.05 + 1e-9
    assert max(first.cost_shares, key=first.cost_shares.get) == "GoalDistance"
    second = plan_for(0.5, first.path.at(0.5), (0.68, 0.0))
    assert second.path.times_s[0] == 0.75
    np.testing.assert_allclose(second.path.at(0.75), first.path.at(0.75), atol=1e-9)


def test_the_tool_keeps_still_once_the_object_is_there(plan_for):
    assert np.ptp(plan_for(0.0, (0.5, 0.0, 0.02), (0.602, 0.0)).path.p_base_tips, axis=0).max() == 0
