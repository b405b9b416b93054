"""Listens to a live lab for a few seconds, and says what would keep it from pushing safely."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from mrogwm_core.control.admission import require_start
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.tracks import between
from mrogwm_core.scene.calibration import disagreements
from mrogwm_core.scene.table import find_table
from mrogwm_core.scene.views import View
from mrogwm_ros import decoding, topics
from mrogwm_ros.cameras import PoseInputs
from mrogwm_ros.nodes.arm import Arm
from mrogwm_ros.nodes.base import Callback
from mrogwm_ros.nodes.poses import PosesNode
from mrogwm_ros.nodes.watching import sense_cameras

_AHEAD_S = 0.02
_SEE_ABOVE = "one of its inputs is missing or refused"
_LEVEL_DEG, _SAME_TABLE_M = 2.0, 0.008


def examine(params_file: Path | None, namespace: str, tracker: bool, seconds: float) -> list[str]:
    """The faults that it finds. It publishes no command."""
    given = {"params_file": str(params_file or ""), "tracker": tracker, "dry_run": True}
    overrides = [Parameter(name, value=value) for name, value in given.items()]
    rclpy.init(context=(context := rclpy.Context()), signal_handler_options=SignalHandlerOptions.NO)
    try:
        doctor = _Doctor(namespace=namespace, parameter_overrides=overrides, context=context)
        between(np.eye(4), np.eye(4), 0.5)  # compiles, which would deafen the first examination
        executor, until_s = SingleThreadedExecutor(context=context), time.monotonic() + seconds
        executor.add_node(doctor)
        while time.monotonic() < until_s:
            executor.spin_once(0.1)
        return list(dict.fromkeys(doctor.faults()))
    finally:
        context.shutdown()


class _Doctor(PosesNode):
    """Takes its inputs as the graph does, but keeps the poses to itself."""

    def __init__(self, **options: Any) -> None:
        self._ages_s: defaultdict[str, list[float]] = defaultdict(list)
        self._callbacks: defaultdict[str, list[Callback]] = defaultdict(list)
        self._kinds: dict[str, type] = {}
        super().__init__("doctor", **options)
        self._poses, self._views = PoseInputs(self.settings), dict[str, View]()
        self._names, self._force_n = dict[str, int](), 0.0
        self._arm = Arm(self, self._poses.tool.add, self._on_force)
        self._cameras = sense_cameras(self)
        self.create_timer(0.5, self._look)

    def sense(self, kind: type, topic: str, callback: Callback, depth: int = 1) -> None:
        def timed(message: Any) -> None:
            if stamp_s := decoding.seconds(message.header.stamp):
                self._ages_s[topic].append(self.now_s() - stamp_s)
            for each in self._callbacks[topic]:
                each(message)

        self._kinds[topic := self.resolve_topic_name(topic)] = kind
        self._callbacks[topic].append(callback)  # a camera's info has two readers here
        super().sense(kind, topic, timed, depth)

    def emit(self, topic: str, time_s: float, T_base_thing: Pose) -> None:
        for camera in self._cameras:
            if topic == topics.CAMERA_POSE.format(camera.name):
                camera.add_pose(time_s, T_base_thing)
                self.expect_silence(topic)
                return
        self._poses.objects[topic.split("/")[1]].add(time_s, T_base_thing)
        if self.resolve_topic_name(topic) in self.inputs:
            self.expect_silence(topic)

    def _on_force(self, _: float, force_n: float) -> None:
        self._force_n = force_n

    def _look(self) -> None:
        for camera in self._cameras:
            try:
                if taken := camera.take(newest=True):
                    self._names |= (labels := self._poses.names_in(taken[1]))
                    self._views[camera.name] = self._poses.attach(*taken, labels)
            except InputError as error:
                self.complain(camera.name, error)
        for name in () if self.settings.tracker else self._names:
            topic = self.resolve_topic_name(topics.OBJECT_POSE.format(name))
            if not self._poses.objects[name] and topic not in self.inputs:
                self.sense_object(name, self._poses.objects[name].add)

    def faults(self) -> Iterator[str]:
        yield from self._topic_faults()
        yield from (f"For {topic}, {trouble}." for topic, trouble in self.troubles.items())
        yield from self._arm_faults()
        yield from self._camera_faults()

    def _topic_faults(self) -> Iterator[str]:
        offered, limits = self.get_topic_names_and_types(), self.settings.control
        for topic, record in self.inputs.items():
            if record.drops:
                yield f"Messages on {topic} are refused: {record.cause}."
            elif record.is_silent:
                kind = self._kinds[topic].__name__
                others = [
                    t
                    for t, kinds in offered
                    if kinds[0].endswith(f"/{kind}") and t not in self.inputs
                ]
                hint = f" These carry {kind}s: {', '.join(others[:8])}." if others else ""
                yield f"Nothing comes on {topic}.{hint}"
            elif self._ages_s[topic]:
                age_s = float(np.median(self._ages_s[topic]))
                limit_s = (
                    limits.arm_timeout_s
                    if topic in self._arm.state_topics
                    else limits.object_timeout_s
                )
                if not -_AHEAD_S < age_s < limit_s / 2:
                    how = f"{-age_s:.2f} s ahead" if age_s < 0 else f"{age_s:.2f} s old"
                    yield f"The stamps on {topic} are {how}. Synchronise the computers' clocks."

    def _arm_faults(self) -> Iterator[str]:
        topic = self._arm.command_topic
        if not self.count_subscribers(topic):
            yield f"Nothing listens on {topic}. Start the arm's controller, or name its topic."
        if [p for p in self.get_publishers_info_by_topic(topic) if p.node_name != "controller"]:
            yield f"Something else already publishes on {topic}."
        if rivalry := self._arm.rivalry():
            yield f"{rivalry}."
        if self._force_n > self.settings.control.max_force_n / 2:
            yield f"The arm feels {self._force_n:.0f} N at rest. Set the tool's mass in Desk."

    def _camera_faults(self) -> Iterator[str]:
        heights_m, settings = {}, self.settings
        for camera in self._cameras:
            view = self._views.get(camera.name)
            if view is None:
                yield f"{camera.name} gives no view: {camera.obstacle() or _SEE_ABOVE}."
                continue
            advice = f"Check {camera.name}'s calibration"
            for name, miss_m in disagreements(view, self._names).items():
                yield f"{camera.name} sees {name} {miss_m:.3f} m from its pose. {advice}."
            try:
                labels = list(self._poses.names_in(view).values())
                if not labels:
                    raise InputError("its mask shows no object")
                table = find_table([view], labels)
            except InputError as error:
                yield f"{camera.name}: {error}."
                continue
            heights_m[camera.name] = float(table.p_base[2])
            if table.tilt_deg > _LEVEL_DEG:
                yield f"{camera.name} sees the table tilted by {table.tilt_deg:.1f}°. {advice}."
        if heights_m and np.ptp(list(heights_m.values())) > _SAME_TABLE_M:
            seen = ", ".join(f"{name} at {z_m:.3f} m" for name, z_m in heights_m.items())
            yield f"The cameras disagree on the table's height: {seen}. Check their calibrations."
        if heights_m and self._poses.tool:
            try:
                workspace = settings.workspace.usable(max(heights_m.values()), settings.tool)
                require_start(
                    self._poses.tool.at(np.inf),
                    settings.tool,
                    workspace,
                    settings.rules,
                    settings.control,
                )
            except InputError as error:
                yield f"A goal would be refused: {error}."
