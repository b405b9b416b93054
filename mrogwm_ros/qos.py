"""Qualities of service."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

RELIABLE = QoSProfile(depth=10)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def sensor(depth: int) -> QoSProfile:
    """A best-effort subscriber hears reliable publishers too; the reverse is not so."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
