"""Times the simulated graph from outside, as a user's own node would see it."""

import os
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import psutil
import rclpy
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from mrogwm_core.errors import require
from mrogwm_ros import qos, topics
from mrogwm_ros.graph import GraphOptions

_KINDS = {
    topics.KEYPOINTS: PoseArray,
    topics.TARGET_POSE: PoseStamped,
    topics.ARM_POSE: PoseStamped,
}
_MOVED_M = 0.002


def bench_graph(seed: int, model: str) -> dict[str, float]:
    os.environ.update(GraphOptions().environment())
    namespace = f"mrogwm_bench_{os.getpid()}"
    heard: dict[str, list[tuple[float, Any]]] = {topic: [] for topic in _KINDS}

    def note(topic: str, message: PoseArray | PoseStamped) -> None:
        heard[topic].append((time.monotonic(), message))

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, executor = rclpy.create_node("bench", namespace=namespace), SingleThreadedExecutor()
    executor.add_node(node)
    for topic, kind in _KINDS.items():
        node.create_subscription(kind, topic, partial(note, topic), qos.RELIABLE)
    options = ["--exit-when-done", "--namespace", namespace, "--seed", str(seed), "--model", model]
    peaks_mb: dict[str, float] = {}
    started_s = time.monotonic()
    with psutil.Popen([sys.executable, "-m", "mrogwm_cli", "ros", "up", *options]) as graph:
        node.create_timer(1.0, lambda: _note_memory(graph, peaks_mb))
        while graph.poll() is None:
            executor.spin_once(0.1)
    rclpy.shutdown()
    require(
        graph.returncode == 0 and len(heard[topics.KEYPOINTS]) > 2,
        "The graph pushed nothing to its goal.",
    )

    plans_s, targets_s, arm_s = (
        np.array([time_s for time_s, _ in heard[topic]]) for topic in _KINDS
    )
    tips = np.array([(p.x, p.y, p.z) for p in (m.pose.position for _, m in heard[topics.ARM_POSE])])
    moved = np.linalg.norm(tips - tips[0], axis=1) > _MOVED_M
    pushing_s = arm_s[(arm_s > targets_s[0]) & (arm_s < targets_s[-1])]
    return {
        "first_motion_s": float(arm_s[moved.argmax()] - started_s),
        "keypoints_hz": float(1 / np.diff(plans_s).mean()),
        "targets_hz": float(1 / np.diff(targets_s).mean()),
        "longest_target_gap_s": float(np.diff(targets_s).max()),
        "simulator_hz": float(1 / np.diff(pushing_s).mean()),
        "longest_simulator_gap_s": float(np.diff(pushing_s).max()),
        "planner_peak_mb": peaks_mb["planner"],
        "sum_of_peaks_mb": sum(peaks_mb.values()),
    }


def _note_memory(graph: psutil.Process, peaks_mb: dict[str, float]) -> None:
    """Resident, so shared libraries count once for each process."""
    with suppress(psutil.NoSuchProcess, IndexError):  # they end at any moment
        for process in (graph, *graph.children()):
            name = process.cmdline()[3]
            peaks_mb[name] = max(peaks_mb.get(name, 0), process.memory_info().rss / 1e6)
