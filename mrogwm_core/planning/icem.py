"""iCEM over keypoints (Pinneri et al., arXiv 2008.06389), and MRO-GWM's variant of it."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from mrogwm_core.geometry.poses import Point
from mrogwm_core.planning.keypoints import KEYPOINTS, Keypoints, shift
from mrogwm_core.planning.settings import Search

Score = Callable[[Keypoints], Float[np.ndarray, "paths"]]
_AXIS_SHARES = np.array([1.0, 1.0, 0.3])  # pushing is mostly a matter of the plane


def coloured_noise(beta: float, count: int, rng: np.random.Generator) -> Keypoints:
    """Of unit variance, with power 1 / f^β along the keypoints."""
    gains = np.maximum(np.abs(np.fft.fftfreq(KEYPOINTS)), 1 / KEYPOINTS) ** (-beta / 2)
    spectrum = np.fft.fft(rng.standard_normal((count, KEYPOINTS, 3)), axis=1)
    return np.fft.ifft(spectrum * gains[:, None], axis=1).real / np.sqrt(np.mean(gains**2))


class Optimiser:
    """Only the centres of the noise are refitted, never its size, so the search cannot collapse."""

    def __init__(self, search: Search, rng: np.random.Generator) -> None:
        self._search, self._rng = search, rng
        self.forget()

    def forget(self) -> None:
        self.centres: Keypoints = np.empty((0, KEYPOINTS, 3))

    def advance(self, start: Point, travelled_m: float) -> None:
        """The tool has gone this far along the last plan, which began at `start`."""
        most = KEYPOINTS if self._search.keep_elites else 1
        self.centres = shift(start, self.centres, travelled_m, most)

    def solve(
        self,
        score: Score,
        clip: Callable[[Keypoints], Keypoints],
        still: Keypoints,
        propose: Callable[[int], Keypoints],
        affordable: Callable[[int], int] = int,
    ) -> Keypoints:
        """All that it tried, the cheapest first. `affordable` cuts a round to the time there is."""
        search = self._search
        given = np.concatenate([self.centres[:1], still, self.centres[1:]])
        self.centres = given if search.keep_elites else given[:1]
        elites, tried, costs = still[:0], still[:0], np.empty(0)
        for iteration in range(search.iterations):
            if not (count := affordable(search.rollouts)):
                break
            if iteration:
                given = elites.mean(axis=0, keepdims=True)
            else:
                proposed = 0 if search.proposals == "gaussian" else count // 2
                again = self.centres[: max(2, count // 4) if search.keep_elites else 0]
                given = np.concatenate([again, propose(proposed)])
            candidates = clip(np.concatenate([given, self._sample(count - len(given))]))
            costs = np.concatenate([costs, np.nan_to_num(score(candidates), nan=1e9, posinf=1e9)])
            order = np.argsort(costs, kind="stable")
            tried, costs = np.concatenate([tried, candidates])[order], costs[order]
            elites = tried[: search.elites]
            # Elites can go round opposite sides, where their mean is useless.
            self.centres = elites if search.keep_elites else elites.mean(axis=0, keepdims=True)
        return tried if len(tried) else self.centres[:1]

    def _sample(self, count: int) -> Keypoints:
        search, rng = self._search, self._rng
        centres = self.centres[(rng.random(count) ** 2 * len(self.centres)).astype(int)]
        noise = coloured_noise(search.noise_beta, count, rng) * _AXIS_SHARES
        noise *= rng.choice(search.noise_m, (count, 1, 1))
        if not search.keep_elites:
            return centres + noise.cumsum(axis=1)
        # Some keep the path's start or its end, to mend one part without undoing another.
        order = np.arange(KEYPOINTS)[:, None]
        first = rng.integers(-KEYPOINTS // 2, KEYPOINTS, (count, 1, 1)).clip(0)
        last = np.where(rng.random((count, 1, 1)) < 0.3, first, KEYPOINTS)
        return centres + (noise * (order >= first)).cumsum(axis=1) * (order <= last)
