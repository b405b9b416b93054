"""Scan, then bring objects to their objects/<name>/goal_pose when `arrange` is called."""

from launch import LaunchDescription

from mrogwm_ros.launching import describe_graph


def generate_launch_description() -> LaunchDescription:
    return describe_graph("arrange")
