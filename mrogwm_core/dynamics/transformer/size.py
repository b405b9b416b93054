"""The shape of the transformer, with a switch for each of the paper's ablations of it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from mrogwm_core.errors import require

WHOLE_M = 10.0  # a cell that holds a whole body
GROUP = 8  # channels that share an attention weight


@dataclass(frozen=True)
class TransformerSize:
    cells_m: tuple[float, ...]  # per stage
    widths: tuple[int, ...]
    blocks: int  # per stage
    neighbours: int
    horizon: int  # future copies
    background_m: float  # how far from an object or the tool the table is kept
    tool_m: float  # how far above its tip the tool is kept
    points: Literal["anchors", "gaussians"] = "anchors"
    # The copies in which spatio-temporal attention looks for neighbours.
    across_time: Literal["earlier", "previous", "none"] = "earlier"

    def __post_init__(self) -> None:
        require(
            len(self.cells_m) == len(self.widths) and self.cells_m[-1] == WHOLE_M,
            f"Each stage needs a cell and a width, and the last cell must be {WHOLE_M} m.",
        )
        require(all(w % GROUP == 0 for w in self.widths), f"Widths must be multiples of {GROUP}.")
        require(1 <= self.horizon <= 20, "The horizon must be 1 to 20 steps.")

    def without_multiscale(self) -> Self:
        """Each body is pooled in one go."""
        return replace(self, cells_m=(WHOLE_M,) * len(self.cells_m))


PAPER = TransformerSize((0.019, 0.031, 0.049, WHOLE_M), (48, 88, 160, 296), 2, 16, 4, 0.1, 0.25)
SMALL = TransformerSize(
    (0.025, 0.06, WHOLE_M), (32, 64, 96), 1, 6, 4, 0.0, 0.1, across_time="previous"
)
