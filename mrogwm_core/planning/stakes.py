"""Which hazards there are on the table as it lies, and how much each object weighs in them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from mrogwm_core.planning import hazards
from mrogwm_core.planning.costs import Cost
from mrogwm_core.planning.footprint import Footprint
from mrogwm_core.planning.layout import Table

_FOREARM_LOW_M = 0.15  # above the floor, nothing shorter can meet it
_ROOM_M = 0.02  # from the limit of reach


class Mood(NamedTuple):
    caution: float  # up to 1; it scales the lesser hazards
    shoving: bool  # after a stall
    placing: int | None  # in an arrangement, the object whose turn it is


def hazard_terms(
    table: Table,
    footprints: Sequence[Footprint],
    R_base_tool: Float[np.ndarray, "3 3"],
    needed: Bool[np.ndarray, "objects"],
    mood: Mood,
) -> list[Cost]:
    """`needed` objects have yet to be moved."""
    heights_m = np.array([f.is_tall * (f.top_m - f.floor_m) for f in footprints])
    still = 0.3 * mood.caution * (heights_m > 0) * ~needed
    still[table.left] = 20.0
    waiting = needed & (np.arange(len(needed)) != mood.placing) & (mood.placing is not None)
    sizes_m = np.maximum([f.gyration_m for f in footprints], 0.8 * heights_m)
    terms: list[Cost] = [
        hazards.Straying(table.workspace, _ROOM_M + waiting * sizes_m, 1.0 + needed),
        hazards.Toppling((0.2 if mood.shoving else 1.0) * (0.03 + 0.5 * heights_m)),
        hazards.Squeezing(5.0),
        hazards.Disturbing(still),
        hazards.Doubt(0.2 + 0.3 * mood.caution * waiting * (heights_m > _FOREARM_LOW_M)),
    ]
    # In the shorter tasks, this much care costs more episodes than it saves.
    if mood.placing is not None and heights_m.any():
        terms.append(hazards.Leaning(table.workspace, heights_m, 0.3 * mood.caution))
    tops = {
        i: table.surfaces[i][(table.surfaces[i] @ f.T_base_object[2, :3]).argmax()]
        for i, f in enumerate(footprints)
        if heights_m[i] > _FOREARM_LOW_M
    }
    if tops:
        terms.append(hazards.Sweeping(table.tool, tops, 0.5))
    if table.regions:
        points = np.array(table.surfaces)[:, :96:2]
        terms.append(hazards.Trespassing(table.regions, table.tool, R_base_tool, points))
    return terms
