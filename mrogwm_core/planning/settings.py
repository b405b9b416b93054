"""Settings of the planner."""

from dataclasses import dataclass

from mrogwm_core.errors import require


@dataclass(frozen=True)
class PlannerSettings:
    rollouts: int = 96  # per iteration
    iterations: int = 3
    elites: int = 8
    noise_m: tuple[float, ...] = (0.003, 0.01, 0.03)  # per keypoint; each sample draws one scale
    proposals: str = "surface"  # or "gaussian", for noise alone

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
        require(
            self.proposals in ("surface", "gaussian"),
            "planner.proposals must be surface or gaussian.",
        )
