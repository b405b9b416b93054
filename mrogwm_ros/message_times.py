"""Times the conversion of messages."""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message

from mrogwm_ros import decoding, messages


def bench_messages() -> dict[str, float]:
    """Seconds from arrays to the wire and back."""
    header, poses = messages.to_header(1.0, ""), np.tile(np.eye(4), (21, 1, 1))

    def wire(message: Any) -> Any:
        return deserialize_message(serialize_message(message), type(message))

    def frame(height: int, width: int) -> None:
        decoding.rgb_from(
            wire(messages.to_image(header, np.ones((height, width, 4), np.uint8), "bgra8"))
        )
        decoding.depth_m_from(
            wire(messages.to_image(header, np.ones((height, width), np.float32), "32FC1"))
        )

    works: dict[str, Callable[[], object]] = {
        "a pose as a message": lambda: decoding.from_pose_stamped(
            wire(messages.to_pose_stamped(header, poses[0])), ""
        ),
        "a plan as a message": lambda: messages.from_path(
            wire(messages.to_path(header, range(21), poses)), ""
        ),
        "RGB-D of 256 x 256 as messages": partial(frame, 256, 256),
        "RGB-D of 1280 x 720 as messages": partial(frame, 720, 1280),
    }
    return {name: min(timeit.repeat(work, number=1, repeat=5)) for name, work in works.items()}
