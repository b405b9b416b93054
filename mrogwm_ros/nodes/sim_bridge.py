"""Stands in for a lab: an arm, cameras and a pose estimator, on the wall clock."""

import time
from collections import deque
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs import msg as navigation
from rosgraph_msgs import msg as rosgraph
from sensor_msgs.msg import CameraInfo, Image, JointState
from trajectory_msgs.msg import JointTrajectory

from mrogwm_core.control import kinematics
from mrogwm_core.control.controller import State, Status
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.scene.views import View, default_name
from mrogwm_core.timing import CONTROL_PERIOD_S
from mrogwm_ros import messages, qos, topics
from mrogwm_ros.arm_messages import trajectory_end
from mrogwm_ros.cameras import IMAGE_TOPICS
from mrogwm_ros.nodes.base import BaseNode
from mrogwm_ros.nodes.demo_goal import DemoGoal
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import numbered
from mrogwm_sim.objects import mesh_files
from mrogwm_sim.rigs import Rig
from mrogwm_sim.video import Recorder
from mrogwm_sim.world import TOOL

_MAX_CATCH_UP = 20  # steps
_LONGEST_PAUSE_S = 600.0


class SimBridgeNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("sim_bridge")
        settings, simulator = self.settings, self.settings.simulator
        require(
            settings.tool == TOOL, f"The simulated arm carries {TOOL}, so the tool cannot be set."
        )
        self._recorder = Recorder(Path(settings.video)) if settings.video else None
        self.get_logger().info("Laying out the objects. A first run also builds their hulls.")
        meshes = mesh_files(simulator.pool, Path(simulator.objects) if simulator.objects else None)
        episode = Benchmark(tuple(meshes), settings.seed).demo(settings.task)
        self._world = episode.layout.world(episode.p_base_tip)
        self._rig = Rig(
            self._world, simulator.rig == "fixed", simulator.renderer == "maniskill", settings.seed
        )
        require(
            len(settings.cameras) == self._rig.cameras,
            f"The {simulator.rig} rig needs {self._rig.cameras} names in cameras.",
        )
        names = [
            settings.object_name(n) or default_name(n)
            for n in range(1, len(self._world.shapes) + 1)
        ]
        self.get_logger().info(
            ", ".join(f"{n} is {s.name}" for n, s in zip(names, self._world.shapes, strict=True))
        )

        publisher = self.publisher
        told = [] if settings.tracker else map(topics.OBJECT_POSE.format, names)
        self._poses = [publisher(PoseStamped, topic) for topic in (topics.ARM_POSE, *told)]
        self._joints = publisher(JointState, topics.JOINT_STATES)
        kinds = {
            topics.CAMERA_POSE: PoseStamped,
            topics.CAMERA_INFO: CameraInfo,
            **dict.fromkeys(IMAGE_TOPICS, Image),
        }
        self._cameras = {
            name: [publisher(kind, topic.format(name)) for topic, kind in kinds.items()]
            for name in settings.cameras
        }
        self._clocks = publisher(rosgraph.Clock, "/clock") if settings.use_sim_time else None
        renamed = dict(zip(numbered(len(names)), names, strict=True))
        self._demo = DemoGoal(self, episode, renamed) if simulator.demo_goal else None

        self._targets: deque[Pose] = deque(maxlen=2)  # the second place absorbs jitter
        self._status, self._p_base_path = Status(State.WAITING), np.empty((0, 3))
        on_target = self.with_pose(lambda _, T_base_target: self._targets.append(T_base_target))
        self.listen(PoseStamped, topics.TARGET_POSE, on_target, qos.sensor(2))
        self.listen(JointTrajectory, topics.JOINT_TRAJECTORY, self._on_trajectory, qos.sensor(2))
        self.listen(DiagnosticStatus, topics.STATUS, self._on_status, qos.LATCHED)
        if self._recorder or settings.pause_clock:
            self.listen(navigation.Path, topics.PATH, self._on_path)
        self._started_s = time.monotonic()
        self._steps = 0
        self._skipped = 0
        self._ticks = 0
        self._plan_due_s = self._heard_s = 0.0
        self.create_timer(CONTROL_PERIOD_S, self._tick, clock=self.steady_clock)

    def close(self) -> None:
        wall_s = time.monotonic() - self._started_s
        self.get_logger().info(
            f"Simulated {self._steps * CONTROL_PERIOD_S:.1f} s in {wall_s:.1f} s."
        )
        if self._recorder and self._recorder.write():
            self.get_logger().info(f"The video is at {self._recorder.file}.")

    def now_s(self) -> float:
        return 1 + self._steps * CONTROL_PERIOD_S if self.settings.use_sim_time else super().now_s()

    def _tick(self) -> None:
        due = (
            int((time.monotonic() - self._started_s) / CONTROL_PERIOD_S)
            - self._steps
            - self._skipped
        )
        steps = min(due, self._steps_allowed())
        self._skipped += due - steps
        for _ in range(steps):
            self._world.step(self._targets.popleft() if self._targets else None)
            self._steps += 1
            if self._recorder and self._status.state == State.PUSHING:
                self._recorder.add(self._world, self._status.goal, self._p_base_path)
        now_s = self.now_s()
        if self._clocks:
            self._clocks.publish(rosgraph.Clock(clock=messages.to_stamp(now_s)))
        # A paused clock is still repeated: a planner that missed its last tick would never wake.
        if self.settings.pause_clock and not steps:
            return
        self._publish_state(now_s)
        self._ticks += 1
        if self._ticks % self._ticks_between_images() == 0:
            for name, view in zip(self._cameras, self._rig.look(), strict=False):
                self._publish_view(now_s, name, view)

    def _ticks_between_images(self) -> int:
        status = self._status
        if status.state == State.PUSHING or status.reason.startswith(messages.FITTING):
            return 2 if self.settings.tracker else 10  # the cores have better things to do
        # A moving camera's scan lasts until it has enough views.
        return 1 if status.state == State.SCANNING and self._rig.cameras == 1 else 2

    def _steps_allowed(self) -> int:
        if not self.settings.pause_clock:
            return _MAX_CATCH_UP  # more are due only if this process was suspended
        waits = self._status.state == State.PUSHING and self.now_s() > self._plan_due_s
        # Past the longest pause, time runs on, so that the controller finds the planner gone.
        paused = waits and time.monotonic() - self._heard_s < _LONGEST_PAUSE_S
        return 0 if paused else 1

    def _publish_state(self, now_s: float) -> None:
        world, header = self._world, self.header(now_s)
        poses = messages.to_poses(np.array([world.T_base_tool(), *world.T_base_objects()]))
        for publisher, pose in zip(self._poses, poses, strict=False):
            publisher.publish(PoseStamped(header=header, pose=pose))
        position, velocity = (values.tolist() for values in world.joint_state())
        self._joints.publish(
            JointState(header=header, name=world.joint_names, position=position, velocity=velocity)
        )

    def _publish_view(self, now_s: float, name: str, view: View) -> None:
        header = messages.to_header(now_s, f"{name}_optical_frame")
        parts = (
            messages.to_pose_stamped(self.header(now_s), view.T_base_camera),
            messages.to_camera_info(header, view.camera),
            messages.to_image(header, view.rgb, "rgb8"),
            messages.to_image(header, np.round(view.depth_m * 1000), "16UC1"),
            messages.to_image(header, view.labels, "mono8"),
        )
        for publisher, message in zip(self._cameras[name], parts, strict=True):
            publisher.publish(message)

    def _on_trajectory(self, message: JointTrajectory) -> None:
        self._targets.append(kinematics.forward(trajectory_end(message), TOOL.hand_to_tip_m)[0])

    def _on_status(self, message: DiagnosticStatus) -> None:
        before, self._status = self._status, messages.from_status(message)
        if (before.state, before.goal) != (self._status.state, self._status.goal):
            self._expect_plan(self.now_s())
        # Were another arm here, the demo's goal could move it.
        alone = all(map(self.has_one_source, (topics.ARM_POSE, topics.TOOL_POSE)))
        if self._status.state == State.IDLE and alone and self._demo:
            self._demo.send_once()

    def _on_path(self, message: navigation.Path) -> None:
        path = messages.from_path(message, self.settings.base_frame)
        self._p_base_path = path.p_base_tips
        self._expect_plan(path.stamp_s + 1 / self.settings.planner.rate_hz)

    def _expect_plan(self, time_s: float) -> None:
        self._plan_due_s, self._heard_s = time_s + CONTROL_PERIOD_S / 2, time.monotonic()


NODE = SimBridgeNode
