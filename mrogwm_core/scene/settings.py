"""Settings of scanning and fitting."""

from dataclasses import dataclass

from mrogwm_core.errors import require

MAX_OBJECTS = 64
MAX_IMAGE_PIXELS = 3840 * 2160


@dataclass(frozen=True)
class SceneSettings:
    views: int = 32  # distinct views that end a scan; with fixed cameras, their number
    anchor_m: float = 0.01
    fit_steps: int = 96
    robot_labels: tuple[int, ...] = (255,)

    def __post_init__(self) -> None:
        require(1 <= self.views <= 1000, "scene.views must be 1 to 1000.")
        require(0.004 <= self.anchor_m <= 0.03, "scene.anchor_m must be 0.004 to 0.03 m.")
        require(self.fit_steps >= 0, "scene.fit_steps must not be negative.")
