"""The graph as child processes, where there is no `ros2 launch`."""

import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from mrogwm_core.errors import require
from mrogwm_ros.graph import SHUTDOWN_S, GraphOptions
from mrogwm_ros.settings import load_settings


def require_ros() -> None:
    require(
        importlib.util.find_spec("rclpy"),
        f"{sys.executable} has no rclpy. Source ROS 2, or install this package's `ros` extra.",
    )


def require_namespace(namespace: str) -> None:
    require(
        re.fullmatch(r"(/[A-Za-z_]\w*)*", f"/{namespace.strip('/')}".rstrip("/"), re.ASCII),
        f"The namespace '{namespace}' may hold only letters, digits, _ and /.",
    )


def run_graph(options: GraphOptions) -> int:
    """Runs until a signal comes or any node ends. Returns the worst exit status."""
    require_ros()
    require_namespace(options.namespace)
    load_settings(options.parameters())  # so that a mistake is reported once, and not by each node
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "parameters.yaml")
        file.write_text(
            json.dumps({"/**": {"ros__parameters": options.parameters()}}, ensure_ascii=False)
        )
        arguments = [
            "--ros-args",
            "-r",
            f"__ns:=/{options.namespace.strip('/')}",
            "--params-file",
            str(file),
        ]
        # In sessions of their own, they get Ctrl-C from us alone.
        nodes = [
            subprocess.Popen(
                [sys.executable, "-m", "mrogwm_ros", name, *arguments],
                env=os.environ | options.environment(),
                start_new_session=True,
            )
            for name in options.nodes()
        ]
        while not stop.wait(0.1) and all(node.poll() is None for node in nodes):
            pass
        for node in nodes:
            node.terminate()
        return max(map(_exit_status, nodes))


def _exit_status(node: subprocess.Popen[bytes]) -> int:
    try:
        status = node.wait(SHUTDOWN_S)
    except subprocess.TimeoutExpired:
        node.kill()
        status = node.wait()
    return 0 if status == -signal.SIGTERM else abs(status)  # ended before it had a handler
