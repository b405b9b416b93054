"""A user's own node, and the checks that every way of starting the graph must pass."""

import time
from collections import defaultdict

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped, Pose, PoseArray, PoseStamped
from nav_msgs.msg import Path
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

SEED = 3  # one object
VALIDATION_OBJECTS = "simulator: {pool: validation}"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
TOPICS = {
    "plan/keypoints": PoseArray,
    "plan/path": Path,
    "plan/costs": DiagnosticStatus,
    "plan/objects/object_1": Path,
    "arm/target_pose": PoseStamped,
    "objects/object_1/pose": PoseStamped,
    "scene/gaussians": PointCloud2,
}


class Probe:
    def __init__(self, namespace):
        self._context = rclpy.Context()
        rclpy.init(context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("probe", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.heard = defaultdict(list)
        for topic, kind in TOPICS.items():
            self.listen(kind, topic, 100)
        self.listen(DiagnosticStatus, "status", LATCHED)

    def listen(self, kind, topic, qos):
        self.node.create_subscription(
            kind, topic, lambda message: self.heard[topic].append(message), qos
        )

    def close(self):
        self.node.destroy_node()
        self._context.shutdown()

    @property
    def status(self):
        last = self.heard["status"][-1:]
        return f"{last[0].message}: {last[0].values[0].value}" if last else ""

    def wait(self, condition, timeout_s=240):
        """Generous, since a first run compiles."""
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, f"timed out; the status is '{self.status}'"
            self._executor.spin_once(0.05)

    def wait_for_status(self, text, timeout_s=240):
        self.wait(lambda: text in self.status, timeout_s)

    def spin(self, duration_s):
        until_s = time.monotonic() + duration_s
        self.wait(lambda: time.monotonic() > until_s)

    def send_goal(self, name, x, y, frame=""):
        publisher = self.node.create_publisher(PointStamped, f"objects/{name}/goal", 1)
        self.wait(publisher.get_subscription_count, 20)
        self.spin(0.3)
        goal = PointStamped(point=Point(x=x, y=y))
        goal.header.frame_id = frame
        publisher.publish(goal)

    def stage(self, name, x, y):
        publisher = self.node.create_publisher(PoseStamped, f"objects/{name}/goal_pose", 1)
        self.wait(publisher.get_subscription_count, 20)
        self.spin(0.3)
        publisher.publish(PoseStamped(pose=Pose(position=Point(x=x, y=y))))
        self.spin(0.3)

    def call(self, service, success=True):
        client = self.node.create_client(Trigger, service)
        self.wait(client.service_is_ready, 20)
        future = client.call_async(Trigger.Request())
        self.wait(future.done, 20)
        assert future.result().success == success
        return future.result().message

    def positions(self, topic):
        return np.array([(p.x, p.y, p.z) for p in (m.pose.position for m in self.heard[topic])])


def check_demo_push(probe):
    probe.listen(PointStamped, "objects/object_1/goal", LATCHED)
    probe.wait(lambda: probe.status.startswith(("succeeded", "failed")))
    assert probe.status.startswith("succeeded")
    goal = probe.heard["objects/object_1/goal"][0].point
    poses = probe.positions("objects/object_1/pose")
    distances_m = np.linalg.norm(poses[:, :2] - (goal.x, goal.y), axis=1)
    assert distances_m[0] > 0.03
    assert distances_m[-1] < 0.01
    assert {len(plan.poses) for plan in probe.heard["plan/keypoints"]} == {4}
    assert {len(plan.poses) for plan in probe.heard["plan/path"]} == {21}
    assert {len(plan.poses) for plan in probe.heard["plan/objects/object_1"]} == {20}
    assert (
        np.linalg.norm(np.diff(probe.positions("arm/target_pose"), axis=0), axis=1).max() < 0.00251
    )
    cloud = np.frombuffer(probe.heard["scene/gaussians"][-1].data, np.float32).reshape(-1, 4)
    assert np.linalg.norm(cloud[:, :3].mean(axis=0) - poses[-1]) < 0.04
