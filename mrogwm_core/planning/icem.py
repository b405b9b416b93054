"""iCEM over keypoints: kept elites, and noise that is correlated along the path."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from mrogwm_core.planning.keypoints import Keypoints
from mrogwm_core.planning.settings import PlannerSettings

Score = Callable[[Keypoints], Float[np.ndarray, "paths"]]
_AXIS_SHARES = np.array([1.0, 1.0, 0.3])  # pushing is mostly a matter of the plane


def optimise(
    score: Score,
    clip: Callable[[Keypoints], Keypoints],
    elites: Keypoints,
    proposals: Keypoints,
    settings: PlannerSettings,
    rng: np.random.Generator,
    has_time: Callable[[], bool],
) -> Keypoints:
    """The new elites, best first. The given ones are scored again, as the world has moved on.

    Only the centres of the noise are refitted, never its size, so the search cannot collapse.
    """
    given = np.concatenate([elites, proposals])
    elites, costs = elites.copy(), np.full(len(elites), np.inf)
    for iteration in range(settings.iterations):
        if iteration:
            if not has_time():
                break
            given = elites.mean(axis=0, keepdims=True)
        fresh = _perturb(elites, max(settings.rollouts - len(given), 0), settings, rng)
        candidates = clip(np.concatenate([given, fresh]))
        costs = np.concatenate([costs, np.nan_to_num(score(candidates), nan=1e9, posinf=1e9)])
        best = np.argsort(costs, kind="stable")[: settings.elites]
        elites, costs = np.concatenate([elites, candidates])[best], costs[best]
    return elites


def _perturb(
    elites: Keypoints, count: int, settings: PlannerSettings, rng: np.random.Generator
) -> Keypoints:
    # Elites can go round opposite sides, where their mean is useless, so each is a centre.
    centres = elites[(rng.random(count) ** 2 * len(elites)).astype(int)]
    noise = rng.standard_normal(centres.shape) * rng.choice(settings.noise_m, (count, 1, 1))
    # Some keep the path's start or its end, to mend one part without undoing another.
    order = np.arange(centres.shape[1])[:, None]
    first = rng.integers(-len(order) // 2, len(order), (count, 1, 1)).clip(0)
    last = np.where(rng.random((count, 1, 1)) < 0.3, first, len(order))
    return centres + (noise * (order >= first)).cumsum(axis=1) * (order <= last) * _AXIS_SHARES
