"""A rosbag2 of the graph's input topics, as a capture. It needs no ROS."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from mrogwm_core.captures.files import Capture, blaming, spread
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.scene.scanning import Sieve
from mrogwm_core.scene.views import View
from mrogwm_ros import decoding, topics
from mrogwm_ros.cameras import CameraInput, PoseInputs
from mrogwm_ros.settings import Settings


@contextmanager
def opened(folder: Path) -> Iterator[AnyReader]:
    """Errors within name the bag."""
    with blaming(folder):
        try:
            with AnyReader([folder], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
                yield reader
        except AnyReaderError as error:
            raise InputError(str(error)) from error


def require_type(connection: Connection, kind: str) -> None:
    found = connection.msgtype
    require(found.endswith(f"/{kind}"), f"{connection.topic} is {found}, not {kind}")


def tip_topics(reader: AnyReader) -> tuple[str, str]:
    """Of its pose and its target. The arm's own will do if they are of the tip."""
    if any(topic.endswith(f"/{topics.TOOL_POSE}") for topic in reader.topics):
        return topics.TOOL_POSE, topics.TOOL_TARGET
    return topics.ARM_POSE, topics.TARGET_POSE


def read_bag(folder: Path, max_views: int, settings: Settings) -> Capture:
    # A first pass learns the objects and the number of views, and keeps no image.
    labels: dict[str, int] = {}
    count = 0
    for _, seen in _distinct_views(folder, settings):
        labels, count = labels | seen, count + 1
    wanted = set(spread(range(count), max_views))
    views = (view for i, (view, _) in enumerate(_distinct_views(folder, settings)) if i in wanted)
    return Capture(views, dict(sorted(labels.items(), key=lambda item: item[1])))


def _distinct_views(folder: Path, settings: Settings) -> Iterator[tuple[View, dict[str, int]]]:
    with opened(folder) as reader:
        yield from _replay(reader, settings)


def _cameras(reader: AnyReader, settings: Settings) -> list[CameraInput]:
    """Those whose topics the settings name, or else all that have masks, in whatever namespace."""
    named = [
        CameraInput(name, settings.mask_labels(name))
        for name in settings.cameras
        if any(key.startswith(f"{name}/") for key in settings.lab.topics)
    ]
    masks = (re.fullmatch(topics.MASK.format("(.*)"), topic) for topic in reader.topics)
    cameras = named or [CameraInput(match[1]) for match in masks if match]
    require(
        cameras,
        f"it has no topic {topics.MASK.format('<camera>')}. Name a lab's own with --params-file",
    )
    return cameras


def _recorded(reader: AnyReader, name: str) -> str:
    """The full name of a topic that is needed."""
    found = [t for t in reader.topics if t == name or t.endswith(f"/{name}")]
    require(len(found) < 2, f"{name} could be any of {', '.join(found)}")
    require(found and reader.topics[found[0]].msgcount, f"it has no message on {name}")
    return found[0]


def _replay(reader: AnyReader, settings: Settings) -> Iterator[tuple[View, dict[str, int]]]:
    """Poses are those on our own topics, which the graph has brought into the base frame."""
    poses, sieve, frame = PoseInputs(settings), Sieve(), ""
    used: set[str] = set()
    faults: dict[str, str] = {}
    cameras, labs = _cameras(reader, settings), settings.lab.topics
    routes = {
        _recorded(reader, labs.get(t.format(c.name), t.format(c.name))): (c, t)
        for c in cameras
        for t in (*c.image_topics, topics.CAMERA_INFO)
    }
    tracks: dict[str, Callable[[float, Pose], None]] = {
        _recorded(reader, topics.CAMERA_POSE.format(c.name)): c.add_pose for c in cameras
    }
    for topic in reader.topics:
        if match := re.search(f"/{topics.OBJECT_POSE.format('([^/]+)')}$", topic):
            tracks[topic] = poses.objects[match[1]].add
        elif topic.endswith(f"/{tip_topics(reader)[0]}"):
            tracks[topic] = poses.tool.add
    for connection, _, data in reader.messages(
        [c for c in reader.connections if c.topic in routes | tracks]
    ):
        topic = connection.topic
        kind = (
            "PoseStamped"
            if topic in tracks
            else "CameraInfo"
            if routes[topic][1] == topics.CAMERA_INFO
            else "Image"
        )
        require_type(connection, kind)
        message: Any = reader.deserialize(data, connection.msgtype)
        try:
            if topic in tracks:
                frame = frame or message.header.frame_id
                tracks[topic](
                    decoding.seconds(message.header.stamp),
                    decoding.from_pose_stamped(message, frame),
                )
            else:
                routes[topic][0].add(routes[topic][1], message)
            for camera in cameras:
                topic = camera.name
                while taken := camera.take():
                    seen = poses.names_in(taken[1])
                    if seen and sieve.is_new(view := sieve.steadied(poses.attach(*taken, seen))):
                        used.add(camera.name)
                        yield view, seen
        except InputError as error:  # as in the graph, a bad message is dropped
            faults[topic] = f"{topic}: {error}"
    for camera in cameras:
        own = {topic for topic, (owner, _) in routes.items() if owner is camera}
        causes = [fault for topic, fault in faults.items() if topic in own or camera.name in topic]
        cause = "; ".join(causes) or camera.obstacle() or "no mask shows an object"
        require(camera.name in used, f"{camera.name} gives no view: {cause}")
