"""Scan the table, then push objects to the goals sent on objects/<name>/goal."""

from launch import LaunchDescription

from mrogwm_ros.launching import describe_graph


def generate_launch_description() -> LaunchDescription:
    return describe_graph("push")
