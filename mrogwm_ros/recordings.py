"""A rosbag2 of poses and commands, as trajectories to train on. It needs no ROS."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation, Slerp

from mrogwm_core.dynamics.dataset import Shard, Trajectories
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Poses, displacement, make_pose
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S, HISTORY, MODEL_STEP_S
from mrogwm_ros import decoding, topics
from mrogwm_ros.bags import opened, require_type, tip_topics

Times = Float[np.ndarray, "times"]

_PHASES = round(MODEL_STEP_S / CONTROL_PERIOD_S)
_AROUND_COMMANDS = np.arange(-HISTORY * _PHASES, 20)  # periods. At other times, people move things
_GAP_S, _JUMP_M, _TURN_RAD = 0.3, 0.1, 0.1  # each ends a trajectory


@dataclass
class _Stretch:
    """What was recorded while one scene held."""

    scene: Scene | None
    tip_topics: tuple[str, str]
    # Per topic, rows of time, position and quaternion, end to end.
    rows: dict[str, array] = field(default_factory=lambda: defaultdict(lambda: array("d")))


class _Stream:
    def __init__(self, numbers: array) -> None:
        rows = np.array(numbers).reshape(-1, 8)
        # As in the graph, a bad pose is dropped.
        rows = rows[(np.abs(rows[:, 1:]) < 1e3).all(axis=1)]
        rows = rows[np.abs(np.linalg.norm(rows[:, 4:], axis=1) - 1) < 0.01]
        self.times_s, order = np.unique(rows[:, 0], return_index=True)
        self._rows = rows[order]

    def covers(self, times_s: Times) -> Bool[np.ndarray, "times"]:
        gaps_s = np.diff(self.times_s, prepend=-np.inf, append=np.inf)
        return gaps_s[np.searchsorted(self.times_s, times_s)] < _GAP_S

    def at(self, times_s: Times) -> Poses:
        turn = Slerp(self.times_s, Rotation.from_quat(self._rows[:, 4:]))
        place = [np.interp(times_s, self.times_s, axis) for axis in self._rows[:, 1:4].T]
        return make_pose(turn(times_s).as_matrix(), np.stack(place, axis=1))


def read_recording(folder: Path, scene: Scene | None = None) -> list[Shard]:
    """`scene` takes the place of those in the bag."""
    with opened(folder) as reader:
        stretches = _stretches(reader, scene)
        require(
            stretches[0].scene, f"it has no message on {topics.SCENE_MODEL}. Give --scene instead"
        )
        shards = [shard for stretch in stretches for shard in _shards(stretch)]
        if not shards:
            raise InputError(_obstacle(stretches))
    return shards


def _obstacle(stretches: list[_Stretch]) -> str:
    for topic in _needed(stretches[-1]):
        times_s = np.concatenate([_Stream(stretch.rows[topic]).times_s for stretch in stretches])
        if len(times_s) < 2:
            return f"it has no message on {topic} with a valid pose in the commands' frame"
        if np.median(np.diff(times_s)) >= _GAP_S:
            return f"{topic} must come at 4 Hz or more"
    return "the poses and the commands have no stretch of time in common"


def _needed(stretch: _Stretch) -> list[str]:
    names = stretch.scene.objects if stretch.scene else ()
    return [*reversed(stretch.tip_topics), *map(topics.OBJECT_POSE.format, names)]


def _stretches(reader: AnyReader, scene: Scene | None) -> list[_Stretch]:
    tip = tip_topics(reader)
    endings = "|".join([topics.SCENE_MODEL, *tip, topics.OBJECT_POSE.format("[^/]+")])
    wanted = {t: match for t in reader.topics if (match := re.fullmatch(f"(.*)/({endings})", t))}
    spaces = sorted({match[1] or "/" for match in wanted.values()})
    require(spaces, f"it has no topic {topics.TOOL_POSE} or {topics.ARM_POSE}")
    require(len(spaces) == 1, f"it mixes the namespaces {', '.join(spaces)}")
    stretches, frame = [_Stretch(scene, tip)], _base_frame(reader, tip[1])
    connections = [c for c in reader.connections if c.topic in wanted]
    for connection, received_ns, data in reader.messages(connections):
        topic = wanted[connection.topic][2]
        is_scene = topic == topics.SCENE_MODEL
        require_type(connection, "UInt8MultiArray" if is_scene else "PoseStamped")
        message: Any = reader.deserialize(data, connection.msgtype)
        if not is_scene:
            # As in the graph, other frames are dropped, and no stamp counts as ahead of the clock.
            if message.header.frame_id in ("", frame) or not frame:
                p, q = message.pose.position, message.pose.orientation
                time_s = min(decoding.seconds(message.header.stamp) or np.inf, received_ns * 1e-9)
                stretches[-1].rows[topic].extend((time_s, p.x, p.y, p.z, q.x, q.y, q.z, q.w))
        elif scene is None:
            if stretches[-1].scene:
                stretches.append(_Stretch(None, tip))
            stretches[-1].scene = Scene.from_bytes(message.data.tobytes(), connection.topic)
    return stretches


def _base_frame(reader: AnyReader, topic: str) -> str:
    """That of the first command."""
    commands = [c for c in reader.connections if c.topic.endswith(f"/{topic}")]
    require(any(c.msgcount for c in commands), f"it has no message on {topic}")
    connection, _, data = next(reader.messages(commands))
    require_type(connection, "PoseStamped")
    message: Any = reader.deserialize(data, connection.msgtype)
    return message.header.frame_id


def _shards(stretch: _Stretch) -> Iterator[Shard]:
    """Each control period starts its own series of frames, which makes four from one."""
    targets, *measured = (_Stream(stretch.rows[topic]) for topic in _needed(stretch))
    commanded = np.unique(np.rint(targets.times_s / CONTROL_PERIOD_S).astype(np.int64))
    ticks = np.unique(commanded[:, None] + _AROUND_COMMANDS)
    ticks = ticks[np.all([stream.covers(ticks * CONTROL_PERIOD_S) for stream in measured], axis=0)]
    ticks = ticks[np.argsort(ticks % _PHASES, kind="stable")]
    sent_s = (ticks - 1) * CONTROL_PERIOD_S  # a target is due one period after it was sent
    moving = targets.covers(sent_s)
    if not (stretch.scene and moving.any()):
        return
    poses = np.stack([stream.at(ticks * CONTROL_PERIOD_S) for stream in measured], axis=1)
    p_base_target = poses[:, 0, :3, 3].copy()
    p_base_target[moving] = targets.at(sent_s[moving])[:, :3, 3]
    jumps = displacement(poses[:-1], poses[1:])[0].max(axis=1) > _JUMP_M
    for run in _runs(poses[:, 0], (np.diff(ticks) != _PHASES) | jumps):
        T_base_tool, T_base_objects = poses[run, 0], poses[run, 1:]
        if len(T_base_tool) > HISTORY:
            arrays = T_base_objects, T_base_tool[:, :3, 3], p_base_target[run]
            one = np.zeros(len(T_base_tool), np.int64)
            yield (
                Trajectories(one, *arrays, T_base_tool[0, :3, :3], MODEL_STEP_S, {}),
                stretch.scene,
            )


def _runs(T_base_tool: Poses, breaks: Bool[np.ndarray, "frames-1"]) -> Iterator[slice]:
    first = 0
    for i, broken in enumerate(breaks, start=1):
        if broken or displacement(T_base_tool[first], T_base_tool[i])[1] > _TURN_RAD:
            yield slice(first, i)
            first = i
    yield slice(first, None)
