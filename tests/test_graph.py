"""The nodes over real DDS, started as users start them."""

import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import UInt8MultiArray

from mrogwm_core.resources import shipped
from mrogwm_core.scene.model import Scene
from mrogwm_ros.decoding import seconds
from mrogwm_ros.graph import GraphOptions

from graph_probe import LATCHED, SEED, VALIDATION_OBJECTS, Probe, check_demo_push


class Graph:
    def __init__(self, folder, namespace, settings, *options):
        (folder / "settings.yaml").write_text(settings)
        self._log = folder / "log.txt"
        self.probe = Probe(namespace)
        command = [
            sys.executable,
            "-m",
            "mrogwm_cli",
            "ros",
            "up",
            "--namespace",
            namespace,
            "--seed",
            str(SEED),
        ]
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                [*command, "--params-file", folder / "settings.yaml", *options],
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        count = len(GraphOptions(tracker="--tracker" in options).nodes())
        self.probe.wait(lambda: len(self.process.children()) == count, 30)
        self.nodes = self.process.children()

    @property
    def log(self):
        return self._log.read_text()

    def survivors(self):
        return [
            node
            for node in self.nodes
            if node.is_running() and node.status() != psutil.STATUS_ZOMBIE
        ]

    def wait_for_the_end(self):
        self.probe.wait(lambda: self.process.poll() is not None and not self.survivors(), 120)
        self.probe.spin(0.2)
        assert "Traceback" not in self.log
        return self.process.returncode


@pytest.fixture
def start(tmp_path, request):
    graphs = []

    def start(settings, *options):
        graphs.append(
            Graph(
                tmp_path, re.sub(r"\W", "", request.node.name)[-40:].lstrip("_"), settings, *options
            )
        )
        return graphs[-1]

    yield start
    for graph in graphs:
        print(graph.log)
        for process in [graph.process, *graph.survivors()]:
            if process.is_running():
                process.kill()
        graph.probe.close()


def test_the_demo_goal_is_reached_and_the_graph_exits(start, tmp_path):
    graph = start(VALIDATION_OBJECTS, "--exit-when-done", "--video", tmp_path / "push.mp4")
    check_demo_push(graph.probe)
    assert graph.wait_for_the_end() == 0
    assert (tmp_path / "push.mp4").stat().st_size > 10_000


def test_the_bridge_obeys_joint_trajectories_and_a_lab_s_topics_stay_silent(start):
    lab = "\narm: {command: joint_trajectory}\nlab: {topics: {arm/joint_trajectory: /real/arm}}"
    probe = start(VALIDATION_OBJECTS + lab).probe
    probe.wait(lambda: probe.status.startswith(("succeeded", "failed")))
    assert probe.status.startswith("succeeded")
    assert not probe.heard["arm/target_pose"]
    assert probe.node.count_publishers("/real/arm") == 0


@pytest.mark.parametrize("task", ["clear", "arrange"])
def test_the_demo_of_a_task_succeeds_and_shows_its_costs(start, task):
    graph = start(VALIDATION_OBJECTS, "--exit-when-done", "--task", task)
    probe = graph.probe
    probe.listen(PoseStamped, "objects/object_1/goal_pose", LATCHED)
    probe.wait(lambda: probe.status.startswith(("succeeded", "failed")))
    assert graph.wait_for_the_end() == 0
    end = probe.positions("objects/object_1/pose")[-1]
    if task == "clear":
        assert abs(end[1]) > 0.15
    else:
        assert np.linalg.norm((end - probe.positions("objects/object_1/goal_pose")[0])[:2]) < 0.02
    costs = probe.heard["plan/costs"][0]
    assert costs.message == "object_1"
    assert {pair.key: float(pair.value) for pair in costs.values}["GoalDistance"] > 0


def test_a_planner_that_cannot_go_on_fails_the_goal_and_takes_the_next(start, tmp_path):
    (tmp_path / "mine.py").write_text(
        "calls = []\n"
        "def moody(rollouts):\n"
        "    calls.append(1)\n"
        "    return rollouts.squeezes_m[:, 0] * (1 / (len(calls) - 1))\n"
    )
    probe = start(VALIDATION_OBJECTS + f"\nplanner: {{costs: ['{tmp_path}/mine.py:moody']}}").probe
    probe.wait_for_status("failed: the cost moody raised ZeroDivisionError")
    probe.spin(1.0)
    probe.call("clear")
    probe.wait(lambda: len(probe.heard["plan/path"]) > 2, 20)
    assert probe.status.startswith("pushing")


def test_nodes_outlive_mistakes_and_ctrl_c_ends_them(start, tmp_path):
    weights = tmp_path / "late.safetensors"
    graph = start("simulator: {pool: validation, demo_goal: false}", "--model", weights)
    probe = graph.probe
    probe.wait_for_status(f"failed: There is no weights file at {weights}")
    shutil.copy(shipped("models") / "contact.safetensors", weights)
    probe.wait_for_status("idle")
    for goal, reason in [
        (("vase", 0.6, 0.0), "there is no object 'vase'; the scene has object_1"),
        (("object_1", 1.5, 0.0), "the goal (1.5, 0) is out of reach"),
        (("object_1", float("nan"), 0.0), "the goal (nan, 0) is not a finite point"),
        (("object_1", 0.6, 0.0, "odom"), "it is in the frame 'odom'"),
    ]:
        probe.send_goal(*goal)
        probe.wait_for_status(f"failed: goal refused: {reason}", 20)
    probe.stage("object_1", 0.95, 0.0)
    assert "out of reach" in probe.call("arrange", success=False)
    assert "no pose is staged" in probe.call("arrange", success=False)
    assert not probe.heard["arm/target_pose"]

    ys = iter([0.3, 0.31, 0.32])

    def push():
        probe.send_goal("object_1", 0.45, next(ys))
        probe.wait_for_status("pushing", 20)
        probe.spin(1.0)

    push()
    probe.call("stop")
    probe.wait_for_status("stopped: stop was called", 20)
    push()
    rival = probe.node.create_publisher(PoseStamped, "arm/pose", 1)
    probe.wait_for_status("more than one publisher", 20)
    probe.node.destroy_publisher(rival)
    probe.spin(0.5)
    count = len(probe.heard["arm/target_pose"])
    probe.spin(1.0)
    assert len(probe.heard["arm/target_pose"]) == count

    push()
    os.killpg(graph.process.pid, signal.SIGINT)
    assert graph.wait_for_the_end() == 0
    assert probe.status.startswith("stopped: the controller was shut down")
    *_, before, hold = probe.positions("arm/target_pose")
    assert (before == hold).all()


def test_nodes_hold_and_exit_when_their_parent_dies(start):
    graph = start(VALIDATION_OBJECTS, "--use-sim-time")
    graph.probe.wait(lambda: len(graph.probe.heard["plan/path"]) > 1)
    assert graph.probe.heard["plan/path"][0].header.stamp.sec < 1000
    graph.process.kill()
    graph.wait_for_the_end()
    assert graph.probe.status.startswith("stopped: the controller was shut down")
    *_, before, hold = graph.probe.positions("arm/target_pose")
    assert (before == hold).all()


def test_the_clock_waits_for_a_planner_that_is_stuck(start):
    graph = start(VALIDATION_OBJECTS + "\nplanner: {rollouts: 18}", "--model", "transformer")
    probe = graph.probe
    probe.wait(lambda: len(probe.heard["plan/path"]) > 1)
    planner = next(node for node in graph.nodes if "planner" in node.cmdline())
    planner.suspend()
    probe.spin(2.5)  # on the wall clock, the last plan would have expired
    planner.resume()
    probe.wait(lambda: len(probe.heard["plan/path"]) > 5 or "pushing" not in probe.status, 60)
    assert probe.status.startswith("pushing")
    stamps_s = [seconds(path.header.stamp) for path in probe.heard["plan/path"]]
    assert np.diff(stamps_s).max() < 0.61


def test_two_fixed_cameras_and_the_tracker_suffice_and_the_push_refines_the_scene(start):
    lab = "cameras: [left, right]\nscene: {views: 2}\nsimulator: {pool: validation, rig: fixed}"
    probe = start(lab, "--tracker").probe
    probe.listen(UInt8MultiArray, "scene/model", LATCHED)
    check_demo_push(probe)
    assert [
        p.node_name for p in probe.node.get_publishers_info_by_topic("objects/object_1/pose")
    ] == ["tracker"]
    probe.wait(lambda: len(probe.heard["scene/model"]) == 2, 60)
    first, second = (
        Scene.from_bytes(bytes(m.data), "").objects["object_1"] for m in probe.heard["scene/model"]
    )
    assert (first.T_base_object == second.T_base_object).all()
    assert len(second.anchors) > len(first.anchors)
    probe.call("rescan")
    probe.wait(lambda: len(probe.heard["scene/model"]) == 3, 60)
    probe.wait_for_status("idle", 60)
    third = Scene.from_bytes(bytes(probe.heard["scene/model"][2].data), "").objects["object_1"]
    np.testing.assert_array_equal(third.T_base_object[:3, :3], np.eye(3))  # a frame of its own


def test_ctrl_c_while_starting_leaves_nothing(start):
    graph = start(VALIDATION_OBJECTS)
    graph.probe.spin(1.0)
    os.killpg(graph.process.pid, signal.SIGINT)
    assert graph.wait_for_the_end() == 0


def test_missing_weights_end_a_demo_in_error(start):
    graph = start(VALIDATION_OBJECTS, "--exit-when-done", "--model", "nowhere.safetensors")
    assert graph.wait_for_the_end() == 1
    assert "no weights file" in graph.log
