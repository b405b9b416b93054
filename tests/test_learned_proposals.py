"""Pushing as a waypoint problem, and the shipped proposals."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mrogwm_cli.main import main
from mrogwm_core.control.goals import Goal
from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.planning.layout import Table
from mrogwm_core.planning.learned.frame import RING, PushFrame
from mrogwm_core.planning.learned.lessons import Lesson, Moment, pushing_problem
from mrogwm_core.planning.learned.proposals import DiffusionProposals
from mrogwm_core.planning.outlook import Outlook
from mrogwm_core.planning.pushing import Pushing
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.expert_pushes import ExpertPushes
from mrogwm_sim.objects import mesh_files

from solids import box_scene, resting_history

SCENE = box_scene([(0.68, 0.0)])
RULES = Rules({"tray": (0.6, 0.12, 0.76, 0.2, 0.02)})


def moment(network, tip, goal_xy):
    table = Table(SCENE, Workspace().usable(0.0, SCENE.tool), RULES)
    tips = np.array([tip] * 3)
    outlook = Outlook(WorldModel(network, SCENE), table, resting_history(SCENE), tips, tips[0])
    goal, rng = Goal.push("object_1", goal_xy), np.random.default_rng(0)
    pushing = Pushing(goal, table, R_BASE_TOOL_DOWN, 45.0, rng)
    return Moment(outlook, *pushing.brief(0.0, outlook.roll_out(outlook.still)))


@pytest.fixture(scope="module")
def sideways(network):
    return moment(network, (0.6, -0.02, 0.01), (0.68, -0.15))


@given(st.floats(0.3, 0.8), st.floats(-0.4, 0.4), st.floats(0.004, 0.3), st.booleans())
def test_the_frame_loses_nothing_and_has_the_tool_on_its_left(sideways, x, y, z, beyond):
    tip, point = np.array([0.6 + 0.18 * beyond, 0.0, 0.01]), np.array([[x, y, z]])
    frame = PushFrame(sideways.errand, tip)
    np.testing.assert_allclose(frame.to_base(frame.from_base(point)), point, atol=1e-8)
    assert frame.from_base(tip)[1] > 0
    behind = frame.to_base(np.array([-RING, 0.0, 0.0]))
    footprint = sideways.errand.footprint
    assert behind[1] == pytest.approx(footprint.body[32] + SCENE.tool.stick_radius_m, abs=1e-3)


@pytest.mark.parametrize(
    ("tip", "end", "collides"),
    [
        ((0.62, 0.0, 0.01), (0.66, 0.0, 0.01), False),
        ((0.68, 0.0, 0.1), (0.68, 0.0, 0.01), True),  # down onto it
        ((0.62, 0.0, 0.01), (0.795, 0.0, 0.01), True),  # out of reach
        ((0.68, -0.06, 0.01), (0.68, 0.1, 0.01), True),  # into the tray
    ],
)
def test_what_counts_as_a_collision(network, tip, end, collides):
    now = moment(network, tip, (0.5, 0.0))
    assert now.collisions(now.outlook.roll_out(np.array([[end] * 4]))).tolist() == [collides]


def test_the_shipped_proposals_come_near_the_expert_and_repeat_with_a_seed(sideways):
    outlook, errand = sideways.outlook, sideways.errand
    problem = pushing_problem([Lesson(sideways, sideways.expert_plan(np.random.default_rng(0)))])
    first, again = (
        DiffusionProposals()(outlook, errand, 4, np.random.default_rng(1)) for _ in range(2)
    )
    np.testing.assert_array_equal(first, again)
    paths = PushFrame(errand, outlook.p_base_join).from_base(np.vstack([outlook.still, first]))
    still, *proposed = problem.judge(torch.tensor([0]), torch.tensor(paths)[None]).rewards[0]
    assert still == pytest.approx(0.25, abs=0.01)
    assert max(proposed) > 0.6


def test_lessons_are_read_back_without_being_made_again(tmp_path, capsys):
    pushes = ExpertPushes(Benchmark(tuple(mesh_files("validation")), 1), 2, tmp_path / "training")
    first = pushes.lessons(1, 1)
    written_ns = next(pushes.folder.iterdir()).stat().st_mtime_ns
    assert len(first) == len(pushes.lessons(1, 1)) == 2
    assert next(pushes.folder.iterdir()).stat().st_mtime_ns == written_ns
    moment, expert = first[0]
    expert_m, still_m = moment.costs(np.vstack([expert[None], moment.outlook.still]))
    assert expert_m < still_m - 0.02
    assert main(["train", "proposals", "--scenes", "1", "--work", str(tmp_path)]) == 2
    assert "another seed or other objects" in capsys.readouterr().err
