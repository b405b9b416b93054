"""Settings of scanning and fitting."""

from dataclasses import dataclass, replace

from mrogwm_core.errors import require

MAX_OBJECTS = 64
MAX_IMAGE_PIXELS = 3840 * 2160


@dataclass(frozen=True)
class FitSettings:
    steps: int  # of one view each
    offset_rate_m: float
    latent_rate: float
    ssim_weight: float
    adapt_every: int  # steps between rounds of growing and pruning, in the first half
    fits_background: bool  # otherwise its Gaussians stay as depth seeded them


PRESETS = {
    "fast": FitSettings(96, 6e-5, 0.05, 0.0, 48, False),
    "paper": FitSettings(5000, 2e-5, 0.0075, 0.2, 250, True),
}


@dataclass(frozen=True)
class SceneSettings:
    preset: str = "fast"
    fit_steps: int | None = None  # in place of the preset's
    views: int = 32  # distinct views that end a scan; with fixed cameras, their number
    anchor_m: float = 0.01
    background_m: float = 0.1  # how far from an object the background is kept
    robot_labels: tuple[int, ...] = (255,)
    refine: bool = True  # add views of objects that have been moved

    def __post_init__(self) -> None:
        require(self.preset in PRESETS, f"scene.preset must be {' or '.join(PRESETS)}.")
        require(1 <= self.views <= 1000, "scene.views must be 1 to 1000.")
        require(0.004 <= self.anchor_m <= 0.03, "scene.anchor_m must be 0.004 to 0.03 m.")
        require(0 <= self.background_m <= 0.5, "scene.background_m must be 0 to 0.5 m.")
        require(0 <= (self.fit_steps or 0) <= 10**6, "scene.fit_steps must be 0 to 1000000.")

    @property
    def fit(self) -> FitSettings:
        preset = PRESETS[self.preset]
        return preset if self.fit_steps is None else replace(preset, steps=self.fit_steps)
