"""The health of a node's subscriptions, for /diagnostics."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

_SILENT_S, _TROUBLED_S = 1.4, 5.0


@dataclass
class Input:
    flows: bool  # so that silence is a fault
    heard_s: float = -math.inf  # on the monotonic clock
    drops: int = 0
    cause: str = ""  # of the last drop
    _told_s: float = -math.inf

    @property
    def is_silent(self) -> bool:
        return self.flows and time.monotonic() - self.heard_s > _SILENT_S

    @property
    def is_troubled(self) -> bool:
        return time.monotonic() - self._told_s < _TROUBLED_S

    def note_drop(self, cause: str) -> bool:
        """Whether it is time to tell the user."""
        self.drops, self.cause = self.drops + 1, cause
        if self.is_troubled:
            return False
        self._told_s = time.monotonic()
        return True


def to_diagnosis(name: str, inputs: Mapping[str, Input]) -> DiagnosticStatus:
    troubles = [f"{topic} is silent" for topic, record in inputs.items() if record.is_silent]
    troubles += [
        f"{topic}: {record.cause}" for topic, record in inputs.items() if record.is_troubled
    ]
    return DiagnosticStatus(
        level=DiagnosticStatus.WARN if troubles else DiagnosticStatus.OK,
        name=name,
        message="; ".join(troubles) or "all are heard",
        values=[
            KeyValue(key=f"dropped on {topic}", value=str(record.drops))
            for topic, record in inputs.items()
            if record.drops
        ],
    )
