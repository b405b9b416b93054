"""Starts the lab and the graph, and works them from outside, as an operator would."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped, PoseStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from scipy.spatial.transform import Rotation
from std_msgs.msg import Float64MultiArray, String, UInt8MultiArray
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from stand_in.bodies import CENTRE_M

HERE = Path(__file__).parent
LATCHED = QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_FIRST_OBJECT = 9  # among the bodies
_ENDS = ("succeeded", "failed", "stopped")


class Session:
    def __init__(self, stack: ExitStack, log: Path) -> None:
        self._stack, self._log = stack, stack.enter_context(log.open("w"))
        rclpy.init(
            context=(context := rclpy.Context()), signal_handler_options=SignalHandlerOptions.NO
        )
        stack.callback(context.shutdown)
        self.node = node = rclpy.create_node("operator", namespace="mrogwm", context=context)
        stack.callback(node.destroy_node)  # or its publishers would outlive it, as rivals
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(node)
        self.status, self.truth, self.seen = "", np.array([-1.0]), np.zeros(3)
        self.commands: list[tuple[float, list[float]]] = []  # when each was sent, and its numbers
        node.create_subscription(DiagnosticStatus, "status", self._on_status, LATCHED)
        self._scenes = 0
        node.create_subscription(UInt8MultiArray, "scene/model", self._on_scene, LATCHED)
        node.create_subscription(Float64MultiArray, "/lab/truth", self._on_truth, 1)
        node.create_subscription(PoseStamped, "objects/first/pose", self._on_seen, 1)
        node.create_subscription(PoseStamped, "/target_pose", self._on_command, 50)
        node.create_subscription(
            JointTrajectory, "/fr3_arm_controller/joint_trajectory", self._on_command, 50
        )
        self._orders = node.create_publisher(String, "/lab/do", 10)
        self._goals = node.create_publisher(PointStamped, "objects/first/goal", 1)

    def start(self, *arguments: object, **environment: str) -> psutil.Popen:
        process = psutil.Popen(
            [sys.executable, "-m", *map(str, arguments)],
            cwd=HERE.parent,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | environment,
            stdout=self._log,
            stderr=self._log,
        )
        self._stack.callback(_end, process)
        return process

    def start_graph(self, settings: Path, *options: str) -> None:
        self.status = ""
        self.graph = self.start(
            "mrogwm_cli", "ros", "up", "--no-sim", "--params-file", settings, *options
        )

    def graph_node(self, name: str) -> psutil.Process:
        return next(child for child in self.graph.children() if name in child.cmdline())

    def _on_status(self, message: DiagnosticStatus) -> None:
        self.status = f"{message.message}: {message.values[0].value}"

    def _on_scene(self, _: UInt8MultiArray) -> None:
        self._scenes += 1

    def _on_truth(self, message: Float64MultiArray) -> None:
        self.truth = np.array(message.data)

    def _on_seen(self, message: PoseStamped) -> None:
        self.seen = np.array(_xyz(message))

    def _on_command(self, message: Any, info: dict[str, Any]) -> None:
        by_pose = isinstance(message, PoseStamped)
        numbers = _xyz(message) if by_pose else list(message.points[-1].positions)
        # By DDS's stamp, since this process may itself wait for a core.
        self.commands.append((1e-9 * info["source_timestamp"], numbers))

    def wait(self, condition: Callable[[], object], timeout_s: float = 240) -> None:
        until_s = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > until_s:
                raise TimeoutError(f"the status is '{self.status}'")
            self._executor.spin_once(0.02)

    def spin(self, duration_s: float) -> None:
        until_s = time.monotonic() + duration_s
        self.wait(lambda: time.monotonic() > until_s, duration_s + 1)

    def do(self, order: object) -> None:
        self.wait(self._orders.get_subscription_count)
        self._orders.publish(String(data=str(order)))

    def call(self, service: str) -> None:
        client = self.node.create_client(Trigger, service)
        self.wait(client.service_is_ready)
        self.wait(client.call_async(Trigger.Request()).done)
        self.node.destroy_client(client)

    def wait_until_ready(self) -> None:
        """A hold stays in the status, with whatever is amiss after it."""
        self.wait(lambda: self.status.startswith(("idle", *_ENDS)) and "(now" not in self.status)

    def lay_out(self, episode: int) -> None:
        self.do(episode)
        self.wait(lambda: self.truth[0] == episode)
        self.spin(1.0)
        self.call("rescan")
        scenes = self._scenes
        self.wait(lambda: self._scenes > scenes, 60)
        self.spin(1.0)  # for the planner to take it
        self.wait_until_ready()

    def send_goal(self, xy: np.ndarray) -> None:
        """Returns once the graph has answered."""
        self.wait(self._goals.get_subscription_count)
        self.status, self.commands = "", []
        self._goals.publish(PointStamped(point=Point(x=float(xy[0]), y=float(xy[1]))))
        with suppress(TimeoutError):
            self.wait(lambda: self.status.startswith("pushing"), 1.5)

    def true_pose(self) -> tuple[np.ndarray, Rotation]:
        row = self.truth[2:].reshape(-1, 7)[_FIRST_OBJECT]
        return row[:3], Rotation.from_quat(row[3:], scalar_first=True)

    def push(self, episode: int, tracked: bool = False) -> dict[str, Any]:
        """A tracked object's origin is wherever the scan put it."""
        goal = CENTRE_M + np.random.default_rng([episode, 3]).uniform(-0.15, 0.15, 2)
        origin, turn = self.true_pose()
        point = turn.inv().apply(self.seen - origin) * tracked
        self.send_goal(goal)
        started_s, time_s = time.monotonic(), None
        while True:
            origin, turn = self.true_pose()
            distance_m = float(np.linalg.norm((origin + turn.apply(point))[:2] - goal))
            spent_s = time.monotonic() - started_s
            time_s = time_s or (spent_s if distance_m < 0.01 else None)
            if self.status.startswith(_ENDS) or spent_s > 60:
                break
            self.spin(0.05)
        status, gaps_s = self.status, np.diff([when_s for when_s, _ in self.commands])
        self.call("stop")
        return {
            "episode": episode,
            "success": time_s is not None,
            "settled": status.startswith("succeeded") and distance_m < 0.01,
            "time_s": time_s,
            "final_distance": distance_m,
            "longest_gap_s": float(gaps_s.max(initial=0)),
            "origin_offset": float(np.linalg.norm(point)),
            "status": status,
        }


def _xyz(message: PoseStamped) -> list[float]:
    return [message.pose.position.x, message.pose.position.y, message.pose.position.z]


def _end(process: psutil.Popen) -> None:
    if process.poll() is None:
        process.terminate()
        process.wait()


@contextmanager
def open_lab(
    meshes: list[Path],
    log: Path,
    first: int,
    tracked: bool = False,
    full_load: bool = False,
    may_slow: bool = False,
) -> Iterator[Session]:
    """On this computer alone, and in a domain of its own, since its topics are a real arm's."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"], os.environ["ROS_STATIC_PEERS"] = "LOCALHOST", ""
    os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
    with ExitStack() as stack:
        session = Session(stack, log)
        session.start(
            *("stand_in.arm", "--meshes", *meshes, "--first", first),
            *("--mocap", not tracked, "--may-slow", may_slow),
        )
        session.start(
            *("stand_in.cameras", "--meshes", *meshes),
            *("--render-every", 3 if tracked else 10, "--full-load", full_load),
            FASTRTPS_DEFAULT_PROFILES_FILE=str(HERE.parents[1] / "config/fastdds.xml"),
        )
        session.wait(lambda: session.truth[0] == first)
        yield session
