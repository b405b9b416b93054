"""Single nodes in this process, over real DDS."""

import importlib
import json
import re
import time

import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped, PoseStamped, TransformStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import UInt8MultiArray

from mrogwm_core.control.controller import State, Status
from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_ros import messages, qos
from mrogwm_ros.decoding import ENCODINGS, seconds
from mrogwm_sim.world import upright_tool

from solids import box_scene

SCENE = box_scene([(0.6, 0.0), (0.6, 0.2)])
NEEDS_ROS = "it comes only with an installed ROS 2"


class Bench:
    """Some of our nodes, and a user's."""

    def __init__(self, file, names):
        arguments = ["--ros-args", "-r", "__ns:=/bench", "-p", f"params_file:={file}"]
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        self.nodes = [importlib.import_module(f"mrogwm_ros.nodes.{name}").NODE() for name in names]
        self.user, self.executor = rclpy.create_node("user"), SingleThreadedExecutor()
        self._publishers = {}
        for node in (*self.nodes, self.user):
            self.executor.add_node(node)

    def hear(self, kind, topic, profile=100):
        self.user.create_subscription(kind, topic, (heard := []).append, profile)
        return heard

    def send(self, topic, message, profile=qos.LATCHED):
        if topic not in self._publishers:
            self._publishers[topic] = self.user.create_publisher(type(message), topic, profile)
        self._publishers[topic].publish(message)

    def send_pose(self, topic, pose, frame="panda_link0", profile=qos.RELIABLE):
        header = messages.to_header(time.time(), frame)
        self.send(topic, messages.to_pose_stamped(header, pose), profile)

    def wait(self, condition, timeout_s=60):
        until_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < until_s
            self.executor.spin_once(0.02)

    def spin(self, duration_s):
        until_s = time.monotonic() + duration_s
        self.wait(lambda: time.monotonic() > until_s)

    def stand_in_for_the_graph(self, profile=qos.RELIABLE):
        """For all but the controller. Poses can be changed in `self.poses`."""
        self.poses = {f"objects/{n}/pose": m.T_base_object for n, m in SCENE.objects.items()}
        self.poses["arm/pose"] = upright_tool(np.array([0.4, -0.2, 0.2]))
        self.user.create_timer(
            0.03, lambda: [self.send_pose(*item, profile=profile) for item in self.poses.items()]
        )
        self.send("scene/model", UInt8MultiArray(data=SCENE.to_bytes()))
        for name in ("poses", "scene", "planner"):
            self.send(f"{name}/report", messages.to_status(name, Status(State.IDLE)))
        self._statuses = self.hear(DiagnosticStatus, "status", qos.LATCHED)
        self.wait(lambda: self._statuses and self.status.state == State.IDLE)

    @property
    def status(self):
        return messages.from_status(self._statuses[-1])


@pytest.fixture
def bench(tmp_path):
    made = []

    def start(*names, settings=""):
        (file := tmp_path / "lab.yaml").write_text(f"control.arm_timeout_s: 5\n{settings}")
        made.append(Bench(file, names))
        return made[0]

    yield start
    for node in (*made[0].nodes, made[0].user) if made else ():
        node.destroy_node()
    rclpy.try_shutdown()


def xyz(message):
    return [getattr(message.pose.position, axis) for axis in "xyz"]


def garbled(kind, rng):
    """A message of this type, with each field usual or absurd."""
    floats = [0.0, 1.0, 0.6, -0.1, np.nan, np.inf, 1e300]
    texts = ["", "panda_link0", "odom", "object_1", "a b", "pushing", "goal", "reason", "{}"]
    texts += [*ENCODINGS, json.dumps({"id": "", "task": "push", "places": []})]

    def value(name):
        if "/" in name:
            package, _, message = name.partition("/")
            return garbled(getattr(importlib.import_module(f"{package}.msg"), message), rng)
        options = {"double": floats, "string": texts, "boolean": [True, False], "octet": [b"\2"]}
        choices = options.get(name, [0, 1, 2, 100])
        return choices[rng.integers(len(choices))]

    made = kind()
    for field, name in kind.get_fields_and_field_types().items():
        if rng.random() < 0.3:
            continue
        if match := re.fullmatch(r"sequence<(.*)>|(.*)\[(\d+)]", name):
            count = int(match[3] or rng.choice([0, 1, 2, 7]))
            setattr(made, field, [value(match[1] or match[2]) for _ in range(count)])
        else:
            setattr(made, field, value(name))
    return made


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("controller", ""),
        ("controller", "arm.command: joint_trajectory"),
        ("poses", "objects: {mug: 1}\nlab.topics: {objects/mug/pose: /mocap}"),
        ("scene", ""),
        ("planner", ""),
        ("tracker", ""),
    ],
)
def test_no_malformed_message_kills_a_node(bench, name, settings):
    lab, rng = bench(name, settings=settings), np.random.default_rng(0)
    (node,) = lab.nodes
    lab.send("scene/model", UInt8MultiArray(data=SCENE.to_bytes()))
    lab.spin(1.0)
    for _ in range(150):
        for subscription in list(node.subscriptions):
            message = garbled(subscription.msg_type, rng)
            subscription.callback(deserialize_message(serialize_message(message), type(message)))
        for timer in node.timers:
            timer.callback()
    assert sum(record.drops for record in node.inputs.values()) > 50


@pytest.mark.parametrize("profile", [qos.RELIABLE, qos.sensor(1)], ids=["reliable", "best effort"])
def test_the_first_command_is_the_arm_s_own_pose_and_a_silent_input_is_named(bench, profile):
    lab = bench("controller", settings="arm: {flange_to_frame_m: 0, hand_yaw_deg: -45}")
    commands, tips = lab.hear(PoseStamped, "arm/target_pose"), lab.hear(PoseStamped, "tool/pose")
    diagnoses = lab.hear(DiagnosticArray, "/diagnostics")
    lab.stand_in_for_the_graph(profile)
    assert not commands
    lab.send("objects/object_1/goal", PointStamped(point=Point(x=0.5, y=0.0)))
    lab.wait(lambda: commands)
    assert xyz(commands[0]) == pytest.approx([0.4, -0.2, 0.2])
    assert abs(commands[0].pose.orientation.x) == pytest.approx(1)
    assert xyz(tips[-1]) == pytest.approx([0.4, -0.2, 0.05])
    del lab.poses["objects/object_2/pose"]
    lab.wait(
        lambda: (
            diagnoses
            and "/bench/objects/object_2/pose is silent" in diagnoses[-1].status[1].message
        )
    )
    assert "object_2 is lost" in diagnoses[-1].status[0].values[0].value


def test_one_wild_pose_is_not_believed_but_a_real_jump_is(bench):
    lab = bench("controller")
    (node,), believed = lab.nodes, []
    node.sense_object("cup", lambda _, pose: believed.append(pose[0, 3]))
    (stream,) = [s for s in node.subscriptions if "cup" in s.topic_name]
    for x, yaw_rad in [
        (0.6, 0),
        (0.602, 0),
        (0.7, np.pi),
        (0.599, 0),
        (0.6, 3),
        (0.4, 0),
        (0.401, 0),
    ]:
        pose = yaw_pose(yaw_rad, np.array([x, 0, 0]))
        stream.callback(messages.to_pose_stamped(messages.to_header(0, ""), pose))
    assert believed == [0.6, 0.602, 0.599, 0.401]


def test_a_click_is_a_goal_for_the_picked_object_or_the_nearest(bench):
    lab = bench("controller")
    lab.stand_in_for_the_graph()
    lab.send("clicked_point", PointStamped(point=Point(x=0.5, y=0.15)))
    lab.wait(lambda: lab.status.goal)
    assert lab.status.goal.aims[0].name == "object_2"
    for x, y in [(0.61, 0.0), (0.5, 0.25)]:
        lab.send("clicked_point", PointStamped(point=Point(x=x, y=y)))
        lab.spin(0.2)
    lab.wait(lambda: lab.status.goal.aims[0].xy_base == (0.5, 0.25))
    assert lab.status.goal.aims[0].name == "object_1"


def test_a_second_graph_in_the_namespace_gives_neither_its_goal_nor_its_scene(bench):
    lab = bench("controller")
    commands = lab.hear(PoseStamped, "arm/target_pose")
    lab.stand_in_for_the_graph()
    lab.send_pose("tool/pose", np.eye(4))
    scenes = lab.user.create_publisher(UInt8MultiArray, "scene/model", qos.LATCHED)
    lab.wait(lambda: "tool/pose has more than one publisher" in lab.status.reason)
    scenes.publish(UInt8MultiArray(data=box_scene([(0.5, 0.0)]).to_bytes()))
    lab.send("objects/object_1/goal", PointStamped(point=Point(x=0.5, y=0.0)))
    lab.wait(lambda: "goal refused" in lab.status.reason)
    lab.wait(lambda: lab.nodes[0].inputs["/bench/scene/model"].drops)
    assert not commands


def test_every_parameter_is_described(bench):
    (node,) = bench("controller", settings="objects: {mug: 1}").nodes
    names = [n for n in node.get_parameters_by_prefix("") if not n.startswith("start_type")]
    assert len(names) > 30
    assert all(node.describe_parameter(name).description for name in names)
    assert "arm/wrench" in node.describe_parameter("control.max_force_n").description


def test_a_camera_that_no_frame_leads_to_is_named_and_never_assumed(bench):
    lab = bench("poses")
    reports = lab.hear(DiagnosticStatus, "poses/report", qos.LATCHED)
    poses = lab.hear(PoseStamped, "camera/pose")
    lab.user.create_timer(
        0.1, lambda: lab.send("camera/camera_info", CameraInfo(header=messages.to_header(0, "eye")))
    )
    lab.wait(lambda: reports and reports[-1].message == "waiting")
    assert "from the frame 'eye' to 'panda_link0'" in reports[-1].values[0].value
    assert not poses


def link(parent, child, time_s, x):
    made = TransformStamped(header=messages.to_header(time_s, parent), child_frame_id=child)
    made.transform.translation.x = x
    return made


def test_tf_gives_poses_at_their_own_stamps_and_a_lost_tag_falls_silent(bench):
    tf2_ros = pytest.importorskip("tf2_ros", reason=NEEDS_ROS)
    settings = """objects: {mug: 1, pen: 2}
lab:
  topics: {objects/pen/pose: /mocap}
  object_frames: {mug: "tag36h11:3"}
  object_offsets_m: {mug: [0, 0, -0.04]}"""
    lab = bench("poses", settings=settings)
    mugs, pens = (lab.hear(PoseStamped, f"objects/{name}/pose") for name in ("mug", "pen"))
    reports = lab.hear(DiagnosticStatus, "poses/report", qos.LATCHED)
    fixed, moving = (
        tf2_ros.StaticTransformBroadcaster(lab.user),
        tf2_ros.TransformBroadcaster(lab.user),
    )
    fixed.sendTransform(link("odom", "eye", 0, 0.5))
    timer = lab.user.create_timer(
        0.05, lambda: moving.sendTransform(link("eye", "tag36h11:3", time.time(), 0.1))
    )
    lab.wait(
        lambda: (
            (reports and "connectivity" in reports[-1].values[0].value)
            or moving.sendTransform(link("panda_link0", "hand", time.time(), 0.0))
        )
    )
    assert not mugs
    fixed.sendTransform(link("panda_link0", "odom", 0, 0.02))
    lab.wait(lambda: len(mugs) > 2 and reports[-1].message == "idle")
    assert xyz(mugs[-1]) == pytest.approx([0.62, 0, -0.04])
    timer.cancel()
    lab.spin(0.3)
    count = len(mugs)

    lab.send_pose("/mocap", np.eye(4))
    lab.wait(lambda: pens or lab.send_pose("/mocap", np.eye(4)))
    lab.spin(0.2)
    now_s, pens[:] = time.time(), []
    moving.sendTransform(link("panda_link0", "wrist", now_s, 0.0))
    lab.send(
        "/mocap", messages.to_pose_stamped(messages.to_header(now_s + 0.04, "wrist"), np.eye(4))
    )
    lab.spin(0.06)
    assert not pens
    moving.sendTransform(link("panda_link0", "wrist", now_s + 0.066, 0.066))
    lab.wait(lambda: pens)
    assert (xyz(pens[0])[0], seconds(pens[0].header.stamp)) == pytest.approx(
        (0.04, now_s + 0.04), abs=1e-4
    )
    assert len(mugs) == count


def test_a_tag_in_tf_is_placed_by_a_camera_in_the_settings(bench):
    tf2_ros = pytest.importorskip("tf2_ros", reason=NEEDS_ROS)
    settings = (
        "objects: {mug: 1}\nlab: {object_frames: {mug: tag}, frames: {eye: [1, 0, 0, 0, 0, 1, 0]}}"
    )
    lab = bench("poses", settings=settings)
    mugs, tags = lab.hear(PoseStamped, "objects/mug/pose"), tf2_ros.TransformBroadcaster(lab.user)
    lab.wait(lambda: mugs or tags.sendTransform(link("eye", "tag", time.time(), 0.3)))
    assert xyz(mugs[0]) == pytest.approx([0.7, 0, 0])


def test_detections_go_to_their_objects_by_id_or_by_topic(bench):
    vision = pytest.importorskip("vision_msgs.msg", reason=NEEDS_ROS)
    settings = """objects: {mug: 1, pen: 2}
lab:
  topics: {detections: /all, objects/pen/detections: /tracking/output}
  frames: {eye: [1, 0, 0, 0, 0, 1, 0]}"""
    lab = bench("poses", settings=settings)
    mugs, pens = (lab.hear(PoseStamped, f"objects/{name}/pose") for name in ("mug", "pen"))

    def detect():
        found = [vision.Detection3D(results=[vision.ObjectHypothesisWithPose()]) for _ in range(3)]
        for detection, name, x in zip(found, ("cat", "mug", ""), (0.1, 0.2, 0.3), strict=True):
            detection.results[0].hypothesis.class_id = name
            detection.results[0].pose.pose.position.x = x
        header = messages.to_header(time.time(), "eye")
        lab.send("/all", vision.Detection3DArray(header=header, detections=found[:2]))
        lab.send("/tracking/output", vision.Detection3DArray(header=header, detections=found[2:]))

    lab.user.create_timer(0.05, detect)
    lab.wait(lambda: mugs and pens)
    assert (xyz(mugs[-1])[0], xyz(pens[-1])[0]) == pytest.approx((0.8, 0.7))


def test_the_action_gives_feedback_reasons_and_success_and_can_be_cancelled(bench):
    Push = pytest.importorskip("mrogwm_msgs.action", reason="colcon builds it").Push
    from action_msgs.msg import GoalStatus
    from rclpy.action import ActionClient

    lab, feedback = bench("controller", "action"), []
    lab.stand_in_for_the_graph()
    client = ActionClient(lab.user, Push, "push")

    def plan():
        header, pose = messages.to_header(time.time(), ""), lab.poses["arm/pose"][None]
        path = messages.to_path(header, [time.time() + 0.1], pose)
        lab.send("plan/path", path)

    def ask(name, x):
        pose = PoseStamped()
        pose.pose.position.x = x
        sent = client.send_goal_async(Push.Goal(objects=[name], poses=[pose]), feedback.append)
        lab.wait(sent.done)
        return sent.result()

    def end(handle):
        lab.wait((result := handle.get_result_async()).done)
        return result.result().status, result.result().result.reason

    lab.user.create_timer(0.3, plan)
    lab.wait(client.server_is_ready)
    lab.spin(0.5)
    status, reason = end(ask("vase", 0.5))
    assert (status, "no object 'vase'" in reason) == (GoalStatus.STATUS_ABORTED, True)
    handle = ask("object_1", 0.5)
    lab.wait(lambda: feedback)
    assert feedback[0].feedback.distance == pytest.approx(0.1)
    handle.cancel_goal_async()
    assert end(handle)[0] == GoalStatus.STATUS_CANCELED
    assert lab.status.state == State.STOPPED
    old = ask("object_1", 0.5)
    lab.wait(lambda: lab.status.state == State.PUSHING)
    new = ask("object_1", 0.6)
    assert end(old) == (GoalStatus.STATUS_ABORTED, "a new goal came")
    assert end(new)[0] == GoalStatus.STATUS_SUCCEEDED
    client.destroy()
