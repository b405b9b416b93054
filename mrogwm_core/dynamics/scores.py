"""Prediction errors, as docs/benchmark.md defines them."""

import numpy as np
from jaxtyping import Bool

from mrogwm_core.dynamics.samples import Samples
from mrogwm_core.dynamics.states import Dynamics
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Poses, displacement
from mrogwm_core.timing import HISTORY, MODEL_STEP_S

HORIZONS = {f"{steps * MODEL_STEP_S:.1f}": steps for steps in (2, 12)}
LONGEST = max(HORIZONS.values())
Errors = dict[str, float | None]


def moving(start: Poses, truth: Poses) -> Bool[np.ndarray, "*batch"]:
    shift_m, turn_rad = displacement(start, truth)
    return (shift_m > 0.005) | (turn_rad > np.radians(5))


def errors(predicted: Poses, truth: Poses, start: Poses) -> Errors:
    moves = moving(start, truth)
    require(moves.any(), "Nothing moves in the trajectories that are to be scored.")
    miss_m, miss_rad = displacement(predicted, truth)
    return {
        "pos_median": float(np.median(miss_m[moves])),
        "pos_mean": float(miss_m[moves].mean()),
        "rot_median_deg": float(np.degrees(np.median(miss_rad[moves]))),
        "rot_mean_deg": float(np.degrees(miss_rad[moves].mean())),
        "resting_drift_mean": None if moves.all() else float(miss_m[~moves].mean()),
    }


def score(dynamics: Dynamics, samples: Samples, windows: int) -> dict[str, Errors]:
    """Per horizon, over at most this many windows that are spread through the samples."""
    presents = samples.presents(LONGEST)
    states = samples.windows(presents[:: len(presents) // windows + 1], HISTORY - 1, LONGEST)
    present, predicted = states.body_of >= 0, states.T_base_objects[:, HISTORY - 1 :]
    truth = predicted.copy()
    dynamics.advance(states)
    return {
        name: errors(predicted[:, steps][present], truth[:, steps][present], truth[:, 0][present])
        for name, steps in HORIZONS.items()
    }
