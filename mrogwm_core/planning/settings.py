"""Settings of the planner."""

from dataclasses import dataclass, fields, replace
from typing import Literal

from mrogwm_core.errors import require
from mrogwm_core.timing import CONTROL_PERIOD_S, PLAN_BUDGET_S, REPLAN_PERIOD_S

_BUSY_SHARE = 0.8
Proposals = Literal["surface", "gaussian", "diffusion"]


@dataclass(frozen=True)
class Search:
    """Of the optimiser."""

    rollouts: int = 96  # per iteration
    iterations: int = 3
    elites: int = 8
    keep_elites: bool = True  # as centres of the noise; without, their mean is the only one
    noise_m: tuple[float, ...] = (0.003, 0.01, 0.03)  # per leg; each sample draws one scale
    noise_beta: float = 0.0  # its power along the legs falls as 1 / f^β
    proposals: Proposals = "surface"

    def __post_init__(self) -> None:
        require(1 <= self.iterations <= 100, "planner.iterations must be 1 to 100.")
        require(
            self.elites >= 1 and 2 * self.elites + 2 <= self.rollouts <= 100_000,
            "planner.rollouts must be over twice planner.elites, and at most 100000.",
        )
        require(
            self.noise_m and all(0 < s <= 1 for s in self.noise_m),
            "planner.noise_m must list lengths up to 1 m.",
        )
        require(0 <= self.noise_beta <= 8, "planner.noise_beta must be 0 to 8.")


_PRESETS = {"default": Search(), "paper": Search(192, 1, 10, False, (0.02,), 2.0, "gaussian")}


@dataclass(frozen=True)
class PlannerSettings:
    """Whatever is None comes from the preset."""

    rollouts: int | None = None
    iterations: int | None = None
    elites: int | None = None
    keep_elites: bool | None = None
    noise_m: tuple[float, ...] | None = None
    noise_beta: float | None = None
    proposals: Proposals | None = None
    preset: Literal["default", "paper"] = "default"
    proposal_weights: str = ""  # from `mrogwm train proposals`, in place of the shipped ones
    rate_hz: float = 1 / REPLAN_PERIOD_S
    patience_s: float = 45.0  # without progress, after which it gives up
    costs: tuple[str, ...] = ()  # users' own terms, each as FILE.py:NAME

    def __post_init__(self) -> None:
        require(self.preset in _PRESETS, f"planner.preset must be {' or '.join(_PRESETS)}.")
        require(self.patience_s > 0, "planner.patience_s must be positive.")
        require(1.5 <= self.rate_hz <= 1 / CONTROL_PERIOD_S, "planner.rate_hz must be 1.5 to 20.")
        self.search()

    @property
    def budget_s(self) -> float:
        """Of one plan. At a high rate this cuts the search."""
        return min(PLAN_BUDGET_S, _BUSY_SHARE / self.rate_hz)

    def search(self) -> Search:
        given = {f.name: value for f in fields(Search) if (value := vars(self)[f.name]) is not None}
        preset = _PRESETS[self.preset]
        if self.proposal_weights:
            given.setdefault("proposals", "diffusion")
        given.setdefault("elites", max(1, min(preset.elites, given.get("rollouts", 100) // 4)))
        return replace(preset, **given)
