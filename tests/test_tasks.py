"""The whole planner, on boxes: single plans, and closed loops in PhysX."""

import csv
import io

import numpy as np
import pytest

from mrogwm_core.control.goals import Goal, Wish
from mrogwm_core.control.rules import Region, Rules
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_core.planning.observer import Observation
from mrogwm_core.planning.planner import Planner
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_sim.closed_loop import Loop
from mrogwm_sim.episodes import Episode, draw_episode
from mrogwm_sim.evaluation.planning import to_csv
from mrogwm_sim.layouts import Layout
from mrogwm_sim.world import upright_tool

from solids import box_scene, box_shape, resting_history

ONE_BOX = box_scene([(0.6, 0.0)])


def plan(planner, time_s, tip, goal_xy):
    tips = np.array([tip] * 2)
    seen = Observation(time_s, resting_history(ONE_BOX), upright_tool(tips[0]), tips, tips[0])
    return planner.plan(seen, Goal.push("object_1", goal_xy))


def test_a_plan_pushes_toward_the_goal_and_the_next_joins_it_without_a_jump(network):
    planner = Planner(network, ONE_BOX)
    first = plan(planner, 0.0, (0.5, 0.01, 0.02), (0.68, 0.0))
    assert np.abs(first.T_base_objects["object_1"][-1, :2, 3] - (0.68, 0.0)).max() < 0.02
    steps_m = np.linalg.norm(np.diff(first.path.p_base_tips, axis=0), axis=1)
    assert (steps_m / np.diff(first.path.times_s)).max() < 0.05 + 1e-9
    assert max(first.cost_shares, key=first.cost_shares.get) == "GoalDistance"
    second = plan(planner, 0.5, first.path.at(0.5), (0.68, 0.0))
    assert second.path.times_s[0] == 0.75
    np.testing.assert_allclose(second.path.at(0.75), first.path.at(0.75), atol=1e-9)


def test_the_tool_keeps_still_once_the_object_is_there(network):
    path = plan(Planner(network, ONE_BOX), 0.0, (0.5, 0.0, 0.02), (0.602, 0.0)).path
    assert np.ptp(path.p_base_tips, axis=0).max() == 0


def own_planner(network, folder, body, name="mine"):
    (folder / "mine.py").write_text(f"def mine(rollouts):\n    return {body}\n")
    return Planner(network, ONE_BOX, settings=PlannerSettings(costs=(f"{folder}/mine.py:{name}",)))


def test_a_users_cost_steers_the_plan_and_has_its_share(network, tmp_path):
    for sign in (1, -1):
        body = f"5 * ({sign} * rollouts.p_base_tips[..., 1]).clip(0).max(axis=1)"
        made = plan(own_planner(network, tmp_path, body), 0.0, (0.55, 0.0, 0.01), (0.45, 0.0))
        assert (sign * made.path.p_base_tips[:, 1]).max() < 0.006
        assert "mine" in made.cost_shares


@pytest.mark.parametrize(
    ("body", "name", "cause"),
    [
        ("0.0", "mine", "the cost mine must give one number a path"),
        ("rollouts.T_base_object('vase')", "mine", "the cost mine raised .*no object 'vase'"),
        ("rollouts.squeezes_m[:, 0] * float('nan')", "mine", "gave NaN"),
        ("0.0", "yours", "has no function or class yours"),
        ("(", "mine", "cannot be run: SyntaxError"),
    ],
)
def test_a_faulty_cost_is_named(network, tmp_path, body, name, cause):
    with pytest.raises(InputError, match=cause):
        plan(own_planner(network, tmp_path, body, name), 0.0, (0.5, 0.0, 0.02), (0.68, 0.0))


def test_a_cost_that_forbids_every_path_leaves_the_others_in_force(network, tmp_path):
    planner = own_planner(network, tmp_path, "rollouts.squeezes_m[:, 0] + float('inf')")
    made = plan(planner, 0.0, (0.55, 0.0, 0.01), (0.68, 0.0))
    assert made.T_base_objects["object_1"][-1, 0, 3] > 0.65


def layout_of(scene):
    return Layout([box_shape(name) for name in scene.objects], resting_history(scene)[0])


def run(xys, goal, wishes=(), tip=(0.45, 0.0, 0.02), **loop):
    """The outcome, and at each tick the tip and the objects' poses."""
    scene, tips, poses = box_scene(xys), [], []

    def watch(tick, world, status, plan):
        tips.append(world.T_base_tool()[:3, 3])
        poses.append(world.T_base_objects())

    episode = Episode(layout_of(scene), np.array(tip), goal, wishes, 1)
    outcome = Loop(budget_s=np.inf, **loop).run(episode, scene, watch)
    return outcome, np.array(tips), np.array(poses)


def test_clearing_leaves_what_is_to_be_left():
    goal, rules = Goal.clear(["object_1", "object_2"]), Rules({}, ("object_3",), 0.13)
    outcome, _, poses = run([(0.52, 0.0), (0.6, 0.02), (0.6, 0.1)], goal, rules=rules)
    assert outcome.settled
    assert (np.abs(poses[-1, :2, 1, 3]) > 0.13).all()
    assert np.abs(poses[:, 2] - poses[0, 2]).max() < 0.005


def test_arranging_meets_positions_and_a_yaw():
    turn = yaw_pose(1.2, np.zeros(3))[:3, :3]
    wishes = [Wish("object_1", (0.6, 0.08), turn), Wish("object_2", (0.62, -0.1))]
    scene = box_scene([(0.52, 0.0), (0.62, 0.0)])
    places = [
        w.place(m.surface()[0], m.T_base_object)
        for w, m in zip(wishes, scene.objects.values(), strict=True)
    ]
    outcome, _, poses = run([(0.52, 0.0), (0.62, 0.0)], Goal.arrange(places), wishes)
    assert outcome.settled
    assert np.linalg.norm(poses[-1, :, :2, 3] - [(0.6, 0.08), (0.62, -0.1)], axis=1).max() < 0.02
    assert np.arctan2(poses[-1, 0, 1, 0], poses[-1, 0, 0, 0]) == pytest.approx(1.2, abs=0.1)


def test_a_push_goes_round_a_keep_out_region():
    box = (0.5, -0.02, 0.6, 0.02, 0.05)
    goal = Goal.push("object_1", (0.55, 0.12))
    outcome, tips, poses = run(
        [(0.55, -0.12)], goal, tip=(0.55, -0.2, 0.02), rules=Rules({"a": box})
    )
    assert outcome.settled
    assert Region(*box).depth_m(poses[:, 0, :2, 3]).max() < -0.025
    assert Region(*box).depth_m(tips[tips[:, 2] < 0.05, :2]).max() < -0.007


def test_it_gives_up_with_the_reason_on_an_object_that_cannot_be_fetched():
    planner = PlannerSettings(rollouts=24, iterations=1, patience_s=6.0)
    goal = Goal.push("object_1", (0.6, 0.0))
    outcome, _, _ = run([(0.82, 0.0)], goal, tip=(0.72, 0.0, 0.02), planner=planner)
    assert (
        outcome.reason
        == "no progress for 6 s: the side of object_1 that must be pushed is out of reach"
    )


@pytest.mark.parametrize(
    "planner", [None, PlannerSettings(preset="paper")], ids=["baseline", "paper"]
)
def test_the_yardsticks_can_push_a_box(planner):
    assert run([(0.55, 0.0)], Goal.push("object_1", (0.6, 0.08)), planner=planner)[0].success


def test_drawn_arrangements_are_apart_and_a_push_episode_has_the_same_start():
    layout = layout_of(box_scene([(0.5, 0.0), (0.6, 0.0), (0.7, 0.0), (0.6, 0.1)]))
    for seed in range(10):
        push, arrange = (
            draw_episode(t, layout, np.random.default_rng(seed)) for t in ("push", "arrange")
        )
        assert (push.p_base_tip == arrange.p_base_tip).all()
        xy = np.array([aim.xy_base for aim in arrange.goal.aims])
        assert np.sort(np.linalg.norm(xy[:, None] - xy, axis=2))[:, 1].min() > 0.06
        assert all(aim.yaw_rad is not None for aim in arrange.goal.aims)


def test_a_name_like_a_formula_stays_text_in_the_csv():
    rows = list(
        csv.reader(io.StringIO(to_csv([{"objects": ["=1+1", "a,b"], "time_s": -0.123456}])))
    )
    assert rows == [["episode", "objects", "time_s"], ["0", "'=1+1 a,b", "-0.1235"]]


def test_plans_at_20_hz_each_get_their_turn():
    layout = Layout([box_shape("box")], resting_history(ONE_BOX)[0])
    episode = Episode(
        layout, np.array([0.54, 0.02, 0.02]), Goal.push("object_1", (0.68, 0.0)), (), 0
    )
    settings = PlannerSettings(rollouts=16, iterations=1, rate_hz=20)
    outcome = Loop(planner=settings, budget_s=np.inf).run(episode, ONE_BOX)
    assert outcome.settled
    assert len(outcome.replans_s) > 20 * outcome.time_s
