"""The graph with sim:=false, among live processes that have real drivers' topics."""

import numpy as np
import pytest
from nav_msgs.msg import Path

from mrogwm_ros.doctor import examine
from mrogwm_sim.objects import mesh_files

from stand_in.faults import FAULTS, LAST_FAULTS, stand_in_planner, try_fault
from stand_in.session import HERE, open_lab

# Tests share their cores with anything, so they allow the arm's state more than a lab would.
SETTINGS = (HERE / "lab.yaml").read_text() + "    control: {arm_timeout_s: 0.5}\n"
EPISODE = 1002  # one object


@pytest.fixture
def lab(tmp_path):
    log = tmp_path / "log.txt"
    with open_lab(mesh_files("validation"), log, EPISODE, may_slow=True) as session:
        yield session
    print(log.read_text())
    assert "Traceback" not in log.read_text()


@pytest.fixture
def settings(tmp_path):
    def write(*changes):
        text = SETTINGS
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "lab.yaml").write_text(text)
        return tmp_path / "lab.yaml"

    return write


@pytest.mark.parametrize("command", ["pose", "joint_trajectory"])
def test_a_push_succeeds_with_either_form_of_command(lab, settings, command):
    lab.start_graph(settings(("command: pose", f"command: {command}")))
    lab.wait_until_ready()
    assert lab.push(EPISODE)["success"]
    assert {len(numbers) for _, numbers in lab.commands} == {3 if command == "pose" else 7}


def test_each_fault_ends_in_a_hold_that_outlasts_it(lab, settings):
    # Any later, and a frozen arm would first count as one that does not follow.
    lab.start_graph(settings(("arm_timeout_s: 0.5", "arm_timeout_s: 0.2")))
    for i, fault in enumerate([*FAULTS.values(), LAST_FAULTS["SIGTERM"]]):
        _, status = try_fault(lab, fault, np.array([0.5 + 0.001 * i, (-1) ** i * 0.2]))
        assert fault.reason in status
        count = len(lab.commands)
        lab.spin(0.5)
        assert len(lab.commands) == count
    assert lab.graph.wait(60) == 0


def test_a_remote_planner_s_nan_is_refused(lab, settings):
    lab.start_graph(settings(), "--remote-planner")
    fault = stand_in_planner(lab)
    assert fault.reason in try_fault(lab, fault, np.array([0.5, 0.2]))[1]


def test_a_dry_run_plans_and_has_no_publisher_of_commands(lab, settings):
    lab.start_graph(settings(), "--dry-run")
    lab.node.create_subscription(Path, "plan/path", (plans := []).append, 10)
    lab.wait_until_ready()
    lab.send_goal(np.array([0.5, 0.2]))
    lab.wait(lambda: len(plans) > 4, 60)
    assert lab.status.startswith("pushing: a dry run")
    assert lab.node.count_publishers("/target_pose") == 0


def test_the_doctor_passes_a_sound_lab_and_names_each_mistake(lab, settings):
    def faults(*changes):
        return "\n".join(examine(settings(*changes), "mrogwm", False, 4.0))

    lab.spin(2.0)
    assert faults() == ""
    found = faults(
        ("/zed/zed_node/depth/depth_registered", "/zed/depth"),
        ("[0.92, 0.32, 0.46,", "[0.92, 0.47, 0.46,"),
        ("arm/target_pose: /target_pose", "arm/target_pose: /target"),
    )
    assert "Nothing comes on /zed/depth. These carry" in found
    assert "/zed/zed_node/depth/depth_registered" in found
    assert "left sees first 0." in found
    assert "Nothing listens on /target." in found
    found = faults(("zed_left_camera_frame_optical:", "zed:"), ("frame: fr3_link0", "frame: base"))
    assert "from the frame 'zed_left_camera_frame_optical' to 'base'" in found
    assert "it is in the frame 'fr3_link0'" in found
    lab.do("skew")
    found = faults(("/camera/camera/aligned_depth_to_color/image_raw", "/camera/labels"))
    assert "current_pose are 0.2" in found
    assert "s ahead. Synchronise" in found
    assert "the depth image is 'mono8'" in found
