"""The graph as a description for `ros2 launch`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from mrogwm_core.resources import shipped
from mrogwm_ros.graph import SHUTDOWN_S, GraphOptions

_BOOLEANS = ["true", "false", "True", "False"]
_ARGUMENTS = [option for option in fields(GraphOptions) if option.name != "task"]


def describe_graph(task: str) -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(
            option.name,
            default_value=str(option.default).lower(),
            description=option.metadata["description"],
            choices=_BOOLEANS if option.type is bool else None,
        )
        for option in _ARGUMENTS
    ]
    rviz = DeclareLaunchArgument(
        "rviz", default_value="false", description="Open RViz.", choices=_BOOLEANS
    )
    return LaunchDescription([*arguments, rviz, OpaqueFunction(function=_nodes, args=[task])])


def _nodes(context: LaunchContext, task: str) -> list[Node]:
    given = context.launch_configurations
    readers: dict[Any, Any] = {bool: lambda text: text.lower() == "true", int: int, str: str}
    options = GraphOptions(task, **{o.name: readers[o.type](given[o.name]) for o in _ARGUMENTS})
    common = {
        "namespace": options.namespace,
        "additional_env": options.environment(),
        "output": "screen",
    }
    typed = {
        name: ParameterValue(value, value_type=type(value))
        for name, value in options.parameters().items()
    }
    nodes = [
        Node(
            package="mrogwm_ros",
            executable="mrogwm_node",
            name=name,
            exec_name=name,
            arguments=[name],
            parameters=[typed],
            on_exit=_end_graph,
            sigterm_timeout=str(SHUTDOWN_S),
            **common,
        )
        for name in options.nodes()
    ]
    if readers[bool](given["rviz"]):
        layout = Path(shipped("config"), "mrogwm.rviz")
        nodes.append(
            Node(package="rviz2", executable="rviz2", arguments=["-d", str(layout)], **common)
        )
    return nodes


def _end_graph(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
    if context.is_shutdown:
        return None
    if event.returncode:
        # Raising is the only way to make `ros2 launch` itself exit with an error.
        raise RuntimeError(f"{event.process_name} ended with status {event.returncode}")
    return Shutdown(reason=f"{event.process_name} ended")
