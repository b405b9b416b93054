from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrogwm_core.control.controller import Controller, State, Status
from mrogwm_core.control.goals import Goal, Wish
from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.control.paths import TimedPath
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.settings import ControlSettings
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import make_pose, yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.model import Scene

from solids import box_model

SCENE = Scene(
    {"cup": box_model(np.eye(4)), "pen": box_model(np.eye(4), np.array([0.08, 0.01, 0.01]))},
    0.0,
    Tool(),
)
GOAL = Goal.push("cup", (0.7, 0.1))


class Rig:
    """A controller with an arm that is always where it was last sent."""

    def __init__(self, tip=(0.5, 0.0, 0.05), table_z_m=0.0, rules=Rules(), dry_run=False):
        self.controller = Controller(ControlSettings(), Workspace(), rules, dry_run)
        self.controller.observe_scene(replace(SCENE, table_z_m=table_z_m))
        self.T_base_tool = make_pose(R_BASE_TOOL_DOWN, np.array(tip))
        self.cup, self.T_base_pen = (0.6, 0.0, 0.0), yaw_pose(0.0, np.array([0.5, -0.3, 0.01]))
        self.now_s, self.sent = 0.0, []
        self.arm_speaks = self.cup_speaks = self.arm_obeys = True
        self.run(0.05)

    def run(self, duration_s, toward=None):
        """With `toward`, a planner sends a path there twice a second."""
        for tick in range(round(duration_s / 0.05)):
            self.now_s += 0.05
            if self.arm_speaks:
                self.controller.observe_arm(self.now_s, self.T_base_tool)
            self.controller.observe_object(self.now_s, "pen", self.T_base_pen)
            if self.cup_speaks:
                self.controller.observe_object(
                    self.now_s, "cup", make_pose(np.eye(3), np.array(self.cup))
                )
            if toward is not None and tick % 10 == 0:
                self.send(toward)
            if (target := self.controller.tick(self.now_s)) is not None:
                self.sent.append(target[:3, 3])
                self.T_base_tool = target if self.arm_obeys else self.T_base_tool
        return self

    def send(self, point, age_s=0.0):
        stamp_s = self.now_s - age_s
        self.controller.accept_path(
            self.now_s, TimedPath(stamp_s, np.array([stamp_s + 0.25]), np.array([point]))
        )

    def start(self, goal=GOAL):
        self.controller.set_goal(self.now_s, goal)
        return self

    @property
    def status(self):
        return self.controller.status(self.now_s)


def test_a_soft_arm_under_a_heavy_load_is_led_more_slowly_and_not_stopped():
    """It trails its target of 0.1 s ago by 21 mm, so by 26 mm at full speed."""
    rig = Rig((0.4, 0.2, 0.05)).start().run(0.1)
    rig.arm_obeys = False
    for tick in range(100):
        if tick % 10 == 0:
            rig.send((0.7, 0.2, 0.05))
        rig.run(0.05)
        rig.T_base_tool = make_pose(
            R_BASE_TOOL_DOWN, np.array([max(0.4, rig.sent[-3][0] - 0.021), 0.2, 0.05])
        )
    assert rig.status.state == State.PUSHING
    assert 0.45 < rig.T_base_tool[0, 3] < 0.55


@pytest.mark.parametrize(("off_m", "state"), [(0.0085, State.SUCCEEDED), (0.0115, State.PUSHING)])
def test_noisy_poses_settle_just_inside_the_goal_and_not_just_outside(off_m, state):
    rig, rng = Rig().start(), np.random.default_rng(0)
    for _ in range(100):
        rig.cup = rng.normal((0.7 + off_m, 0.1, 0.0), 0.002)
        rig.run(0.05, toward=(0.5, 0, 0.05))
    assert rig.status.state == state


def test_nothing_is_sent_without_a_goal():
    rig = Rig().run(2, toward=(0.6, 0, 0.05))
    assert (rig.sent, rig.status.state) == ([], State.IDLE)


def test_it_starts_at_the_measured_pose_waits_for_the_due_time_and_moves_at_5_cm_a_second():
    rig = Rig().start().run(1.25, toward=(0.7, 0, 0.05))
    np.testing.assert_allclose(rig.sent[:5], [(0.5, 0, 0.05)] * 5)
    np.testing.assert_allclose(rig.sent[-1], (0.55, 0, 0.05))


@given(st.lists(st.tuples(*[st.floats(-2, 2)] * 3), min_size=1, max_size=4), st.floats(-0.01, 0.04))
def test_no_plan_gets_a_target_out_of_the_workspace_or_over_the_speed(points, table_z_m):
    rig = Rig((0.77, 0.17, 0.05), table_z_m).start()
    for point in points:
        rig.run(2, toward=point)
    sent = np.array(rig.sent)
    assert np.linalg.norm(np.diff(sent, axis=0), axis=1).max() < 0.0025 + 1e-12
    assert np.linalg.norm(np.diff(sent, 2, axis=0), axis=1).max() < 1.5 * 0.05**2 + 1e-12
    assert np.hypot(sent[:, 0], sent[:, 1]).max() < 0.8 + 1e-9
    assert (sent > np.array([0.29, -0.45, max(table_z_m, 0) + 0.003]) - 1e-9).all()
    assert (sent < np.array([0.8, 0.45, 0.5]) + 1e-9).all()


@pytest.mark.parametrize(
    ("fault", "within_s", "reason"),
    [
        (lambda rig: setattr(rig, "arm_speaks", False), 0.2, "arm's pose"),
        (lambda rig: setattr(rig, "cup_speaks", False), 1.05, "cup is lost"),
        (lambda rig: setattr(rig, "arm_obeys", False), 0.8, "does not follow"),
        (lambda rig: rig.controller.report("x", Status(State.WAITING, "a rival")), 0.05, "a rival"),
        (lambda rig: rig.controller.halt(State.STOPPED, "stop"), 0.05, "stop"),
        (lambda rig: rig.controller.observe_scene(replace(SCENE, table_z_m=0.01)), 0.05, "rebuilt"),
        (lambda rig: rig.send((0.7, 0, 0.05), age_s=-5), 0.05, "clocks"),
    ],
)
def test_a_fault_ends_in_a_hold_that_only_a_new_goal_lifts(fault, within_s, reason):
    rig = Rig().start().run(1, toward=(0.79, 0, 0.05))
    fault(rig)
    rig.run(within_s, toward=(0.79, 0, 0.05))
    assert reason in rig.status.reason
    assert np.linalg.norm(rig.sent[-1] - rig.T_base_tool[:3, 3]) < 1e-9
    rig.arm_speaks = rig.cup_speaks = rig.arm_obeys = True
    rig.controller.report("x", Status(State.IDLE))
    count = len(rig.sent)
    assert len(rig.run(2, toward=(0.79, 0, 0.05)).sent) == count
    assert rig.run(1).start().run(1, toward=(0.79, 0, 0.05)).sent[-1][0] > rig.sent[count - 1][0]


EVENTS = st.one_of(
    st.tuples(st.just("plan"), st.tuples(*[st.floats(-1, 1)] * 3), st.floats(-0.1, 1.2)),
    st.tuples(st.just("bump"), st.tuples(*[st.floats(-0.04, 0.04)] * 3)),
    st.tuples(st.just("goal"), st.floats(-0.1, 0.1)),
    st.tuples(st.just("force"), st.floats(0, 30)),
    st.tuples(st.sampled_from(["arm_speaks", "cup_speaks", "arm_obeys"]), st.booleans()),
)


@given(st.lists(st.tuples(EVENTS, st.integers(1, 8)), max_size=25))
def test_no_run_of_plans_and_states_gets_a_command_past_the_guards(events):
    rig, force_n = Rig((0.78, 0.1, 0.01)).start().run(0.5, toward=(0.9, 0.2, -0.1)), 0.0
    for (kind, *values), ticks in events:
        if kind == "plan":
            rig.send(*values)
        elif kind == "bump":
            rig.T_base_tool = yaw_pose(0.0, np.array(values[0])) @ rig.T_base_tool
        elif kind == "goal":
            rig.start(Goal.push("cup", (0.7, values[0])))
        elif kind == "force":
            force_n = values[0]
        else:
            setattr(rig, kind, values[0])
        for _ in range(ticks):
            count, tip, state = len(rig.sent), rig.T_base_tool[:3, 3], rig.status.state
            rig.controller.observe_force(rig.now_s + 0.05, force_n)
            if len(rig.run(0.05).sent) == count or not rig.arm_speaks:
                continue
            step_m, target = np.linalg.norm(rig.sent[-1] - rig.sent[-2]), rig.sent[-1]
            if step_m > 0 and not np.array_equal(target, tip):  # neither kind of hold
                assert (state, force_n <= 20) == (State.PUSHING, True)
                assert step_m < 0.0025 + 1e-12
                assert np.linalg.norm(target - tip) < 0.03
                before_m, after_m = (
                    np.linalg.norm(Workspace().clip(p) - p) for p in (rig.sent[-2], target)
                )
                assert after_m <= before_m + 1e-12


def test_excess_force_gives_way_to_the_measured_pose_and_a_force_must_keep_coming():
    rig = Rig().start().run(1, toward=(0.7, 0, 0.05))
    rig.arm_obeys = False
    rig.run(0.1).controller.observe_force(rig.now_s, 21.0)
    assert "force on the arm is 21 N" in rig.run(0.05).status.reason
    np.testing.assert_array_equal(rig.sent[-1], rig.T_base_tool[:3, 3])
    assert "force is over 0.14 s old" in rig.run(4).start().status.reason


def test_a_dry_run_keeps_its_goal_and_never_leaves_the_measured_pose():
    rig = Rig(dry_run=True).start().run(3, toward=(0.7, 0, 0.05))
    assert (rig.status.state, "dry run" in rig.status.reason) == (State.PUSHING, True)
    assert np.ptp(rig.sent, axis=0).max() == 0


def test_a_clock_that_goes_back_does_not_make_old_poses_fresh():
    rig = Rig().run(5).start().run(1, toward=(0.7, 0, 0.05))
    rig.now_s, rig.arm_speaks = 0.0, False
    assert "the clock went back" in rig.run(0.1).status.reason
    assert "no pose of the arm" in rig.start().status.reason


def test_it_holds_within_a_second_of_the_last_plan_and_an_old_plan_is_dropped():
    rig = Rig().start().run(0.05, toward=(0.7, 0, 0.05)).run(0.5)
    rig.send((0.3, 0, 0.05), age_s=5)
    rig.run(0.55)
    assert (rig.status.state, "expired" in rig.status.reason) == (State.FAILED, True)
    assert (np.diff(np.array(rig.sent)[:, 0]) >= 0).all()


def test_a_new_goal_starts_from_where_the_arm_is_now():
    rig = Rig().start().run(1, toward=(0.7, 0, 0.05)).run(2)
    rig.T_base_tool = make_pose(R_BASE_TOOL_DOWN, np.array([0.4, 0.2, 0.2]))
    np.testing.assert_allclose(rig.run(0.1).start().run(0.05).sent[-1], (0.4, 0.2, 0.2))


def test_a_publisher_that_repeats_its_goal_does_not_undo_a_stop():
    rig = Rig().start().run(1, toward=(0.7, 0, 0.05))
    rig.controller.halt(State.STOPPED, "stop")
    count = len(rig.run(0.05).sent)
    for _ in range(10):
        rig.start().run(1, toward=(0.7, 0, 0.05))
    assert (len(rig.sent), rig.status.state) == (count, State.STOPPED)
    assert rig.run(3).start().status.state == State.PUSHING


def test_a_stop_does_not_hide_a_scan():
    rig = Rig()
    rig.controller.halt(State.STOPPED, "stop")
    rig.controller.report("scene", Status(State.SCANNING, "50%"))
    assert str(rig.status) == "stopped: stop (now scanning: 50%)"


def test_a_table_far_below_the_workspace_is_named():
    assert "workspace.min_m" in Rig(table_z_m=-0.05).start().status.reason


def test_a_repeated_goal_does_not_interrupt():
    rig = Rig().start().run(0.5, toward=(0.7, 0, 0.05)).start().run(0.2)
    assert rig.sent[-1][0] - rig.sent[-5][0] == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        (Goal.push("vase", (0.6, 0.0)), "no object 'vase'; the scene has cup"),
        (Goal.push("cup", (np.nan, 0.0)), "not a finite point"),
        (Goal.push("cup", (0.78, 0.3)), "out of reach"),
    ],
)
def test_a_bad_goal_is_refused_with_its_reason(goal, reason):
    rig = Rig().start(goal).run(1, toward=(0.7, 0, 0.05))
    assert (rig.sent, rig.status.state) == ([], State.FAILED)
    assert reason in rig.status.reason


def test_it_will_not_start_outside_the_workspace_or_with_the_stick_on_its_side():
    assert "outside the workspace" in Rig(tip=(0.1, 0.0, 0.3)).start().status.reason
    rig = Rig()
    rig.T_base_tool = make_pose(np.roll(np.eye(3), 1, axis=0), np.array([0.5, 0, 0.1]))
    assert "tilted by 90" in rig.run(0.05).start().status.reason


def test_success_needs_a_second_at_the_goal_with_the_tool_at_rest():
    rig = Rig().start()
    rig.cup = (0.705, 0.1, 0.0)
    assert rig.run(2, toward=(0.79, 0, 0.05)).status.state == State.PUSHING
    here = rig.sent[-1] + (0.0125, 0, 0)
    assert rig.run(1, toward=here).status.state == State.PUSHING
    assert rig.run(0.5, toward=here).status.state == State.SUCCEEDED


@pytest.mark.parametrize(
    ("times_s", "x"),
    [([1.0, 2.0], np.nan), ([2.0, 1.0], 0.5), ([1.0, np.inf], 0.5), ([], 0.5), (range(1001), 0.5)],
)
def test_a_malformed_path_is_refused_whole(times_s, x):
    with pytest.raises(InputError):
        TimedPath(0.0, np.array(times_s, float), np.full((len(times_s), 3), x))


def wish(name, x, y, yaw_rad=None):
    return Wish(name, (x, y), None if yaw_rad is None else yaw_pose(yaw_rad, np.zeros(3))[:3, :3])


VASE = Rules(keep_out={"vase": (0.65, 0.05, 0.75, 0.15)})
POCKET = Rules(
    {
        "a": (0.6, 0.12, 0.67, 0.3),
        "b": (0.73, 0.12, 0.8, 0.3),
        "c": (0.6, 0.12, 0.8, 0.17),
        "d": (0.6, 0.23, 0.8, 0.3),
    }
)


@pytest.mark.parametrize(
    ("rules", "wishes", "reason"),
    [
        (VASE, [wish("cup", 0.7, 0.1)], "is in the keep-out region 'vase'"),
        (VASE, [wish("pen", 0.6, 0.1, 0)], "pen would overlap the keep-out region 'vase'"),
        (Rules(), [wish("cup", 0.6, 0), wish("pen", 0.51, 0, 0)], "cup and pen overlap by 0.020"),
        (Rules(leave=("pen",)), [wish("cup", 0.56, -0.3)], "overlap pen, which is to be left"),
        (Rules(leave=("pen",)), [wish("pen", 0.6, 0.1)], "pen is to be left where it is"),
        (Rules(leave=("pin",)), [wish("pen", 0.6, 0.1)], "no object 'pin'"),
        (Rules(), [wish("pin", 0.6, 0.1, 0)], "no object 'pin'"),
        (Rules(), [wish("cup", 0.6, 0), wish("pen", 0.9, 0, 0)], "out of reach"),
        (Rules(), [Wish("pen", (0.6, 0.1), np.roll(np.eye(3), -1, axis=0))], "stands it on end"),
        (Rules(), [], "no object to arrange"),
        (POCKET, [wish("pen", 0.7, 0.2)], "pen would overlap the keep-out region"),
        (Rules({"a": (0.45, 0.05, 0.55, 0.1)}), [wish("pen", 0.6, -0.2)], "move it out first"),
    ],
)
def test_an_arrangement_that_cannot_be_is_refused_before_anything_moves(rules, wishes, reason):
    rig = Rig(rules=rules)
    rig.controller.arrange(rig.now_s, wishes)
    assert (rig.run(1, toward=(0.6, 0, 0.05)).sent, rig.status.state) == ([], State.FAILED)
    assert reason in rig.status.reason


@pytest.mark.parametrize(
    ("rules", "cup_x_m", "reason"),
    [
        (Rules(), 0.95, "cup lies out of reach"),
        (Rules({"a": (0, 0.12, 1, 1, 0.02), "b": (0, -1, 1, -0.12, 0.02)}), 0.6, "cup no way out"),
        (Rules(middle_half_width_m=0.5), 0.6, "does not reach out of the strip"),
    ],
)
def test_clearing_that_cannot_be_is_refused_before_anything_moves(rules, cup_x_m, reason):
    rig = Rig(rules=rules)
    rig.cup = (cup_x_m, 0.0, 0.0)
    rig.run(0.05).controller.clear(rig.now_s)
    assert (rig.run(1, toward=(0.6, 0, 0.05)).sent, rig.status.state) == ([], State.FAILED)
    assert reason in rig.status.reason


def test_goals_that_fit_only_at_their_yaws_are_taken_and_the_yaw_must_be_met():
    rig = Rig()
    rig.controller.arrange(rig.now_s, [wish("cup", 0.6, 0), wish("pen", 0.55, 0, np.pi / 2)])
    rig.T_base_pen = yaw_pose(np.pi / 2 + 0.11, np.array([0.55, 0.019, 0.01]))
    assert rig.run(2, toward=(0.5, 0, 0.05)).status.state == State.PUSHING
    rolled = make_pose(np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), np.zeros(3))
    rig.T_base_pen = yaw_pose(np.pi / 2 + 0.08, np.array([0.55, 0.019, 0.01])) @ rolled
    assert rig.run(1.5, toward=(0.5, 0, 0.05)).status.state == State.SUCCEEDED


def test_clearing_ends_once_every_origin_is_out_of_the_strip():
    rig = Rig()
    rig.controller.clear(rig.now_s)
    rig.cup = (0.6, 0.149, 0.0)
    assert rig.run(2, toward=(0.5, 0, 0.05)).status.distance_m == pytest.approx(0.001)
    rig.cup = (0.6, -0.151, 0.0)
    assert rig.run(1.5, toward=(0.5, 0, 0.05)).status.state == State.SUCCEEDED


@pytest.mark.parametrize(
    ("top_m", "y", "last_x"),
    [
        ((), 0.1, 0.606),
        ((), -0.04, 0.606),
        ((0.06,), 0.1, 0.642),
        ((0.06,), -0.04, 0.75),
        ((0.04,), 0.1, 0.75),
    ],
)
def test_no_plan_gets_the_stick_or_the_hand_into_a_keep_out_region(top_m, y, last_x):
    rig = Rig((0.5, y, 0.05), rules=Rules(keep_out={"vase": (0.65, 0.05, 0.75, 0.15, *top_m)}))
    rig.start(Goal.push("cup", (0.5, 0.2))).run(6, toward=(0.75, y, 0.05))
    assert last_x - 0.0026 < rig.sent[-1][0] <= last_x + 1e-9  # the wrist's radius is 44 mm
    assert ("keep-out region 'vase'" in rig.status.reason) == (last_x < 0.75)


def test_it_holds_if_an_object_that_is_to_be_left_moves():
    rig = Rig(rules=Rules(leave=("pen",))).start().run(1, toward=(0.7, 0, 0.05))
    rig.T_base_pen = yaw_pose(0.0, np.array([0.52, -0.3, 0.01]))
    assert "pen is to be left where it is, and it has moved" in rig.run(0.05).status.reason
