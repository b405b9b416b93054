"""The faults of real pose estimators, put into true states."""

import numpy as np
from jaxtyping import Float

from mrogwm_core.dynamics.bodies import Bodies
from mrogwm_core.dynamics.states import States
from mrogwm_core.geometry.vectors import add, compiled, motion, move, scale, vec
from mrogwm_core.timing import MODEL_STEP_S

_BIASED, _JITTERED = 0.15, 0.15  # shares of the states
_BIAS = np.array([0.001] * 3 + [0.012] * 3)  # the largest spreads: [m] and [rad]
_JITTER = np.array([0.0025] * 3 + [0.022] * 3)
_LAG_S = 0.15


def spoil(bodies: Bodies, states: States, rng: np.random.Generator) -> None:
    """In place, at every time but the last, which stays true."""
    count, times, objects = states.T_base_objects.shape[:3]
    kind = np.asarray(rng.random(count))
    spoilt = np.flatnonzero(kind < _BIASED + _JITTERED)
    jitters = kind[spoilt] < _JITTERED
    noise: np.ndarray = rng.standard_normal((len(spoilt), times - 1, objects, 6))
    noise = np.where(jitters[:, None, None, None], noise * _JITTER, noise[:, :1] * _BIAS)
    lags = jitters * rng.uniform(-0.5, 1, len(spoilt)).clip(0) * _LAG_S / MODEL_STEP_S
    _displace(bodies, states, spoilt, noise * rng.random((len(spoilt), 1, 1, 1)), lags)


@compiled
def _displace(
    bodies: Bodies,
    states: States,
    spoilt: np.ndarray,
    noise: Float[np.ndarray, "spoilt times-1 objects 6"],
    lags: Float[np.ndarray, "spoilt"],  # in steps
) -> None:
    for i, n in enumerate(spoilt):
        poses = states.T_base_objects[n]
        for a, body in enumerate(states.body_of[n]):
            for time in range(noise.shape[1] - 1 if body >= 0 else -1, -1, -1):
                centroid, error = vec(bodies.centroids[body], 0), noise[i, time, a]
                shift, turn = motion(poses[time, a], poses[max(time - 1, 0), a], centroid)
                shift, turn = scale(shift, lags[i]), scale(turn, lags[i])
                move(poses[time, a], centroid, add(shift, vec(error, 0)), add(turn, vec(error, 3)))
