"""Scan the table, then push all objects out of its middle when `clear` is called."""

from launch import LaunchDescription

from mrogwm_ros.launching import describe_graph


def generate_launch_description() -> LaunchDescription:
    return describe_graph("clear")
