"""The launch file, under the real `launch`. test_graph.py runs the same scenario without it."""

import subprocess

import pytest

from mrogwm_core.resources import shipped

from graph_probe import SEED, VALIDATION_OBJECTS, Probe, check_demo_push

launch_pytest = pytest.importorskip(
    "launch_pytest", reason="launch_pytest comes only with an installed ROS 2"
)


@launch_pytest.fixture
def push_object(tmp_path):
    from launch import LaunchDescription
    from launch.actions import IncludeLaunchDescription

    (tmp_path / "settings.yaml").write_text(VALIDATION_OBJECTS)
    arguments = {"seed": str(SEED), "params_file": str(tmp_path / "settings.yaml")}
    file = str(shipped("launch") / "push_object.launch.py")
    return LaunchDescription([IncludeLaunchDescription(file, launch_arguments=arguments.items())])


@pytest.mark.launch(fixture=push_object)
def test_the_launch_file_pushes_the_object_and_plans_can_be_echoed():
    command = (
        "ros2 topic echo --no-daemon --once /mrogwm/plan/keypoints geometry_msgs/msg/PoseArray"
    )
    probe = Probe("mrogwm")
    echo = subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True)
    try:
        check_demo_push(probe)
        assert echo.communicate(timeout=30)[0].count("position:") == 4
    finally:
        echo.kill()
        probe.close()
