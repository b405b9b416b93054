"""How many rollouts there is time for, judged by how long the last ones took."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

_FEWEST = 8
_SHARE = 0.7  # of the time left that one round may take, since its cost is only a guess


class Deadline:
    def __init__(self, clock: Callable[[], float] = perf_counter) -> None:
        self._clock, self._due_s = clock, math.inf
        self._call_s = 0.0  # of a round with one rollout
        self._rollout_s = 0.0  # of each further one
        self._rounds = 0

    def start(self, budget_s: float) -> None:
        self._due_s, self._rounds = self._clock() + budget_s, 0

    @contextmanager
    def timing(self, rollouts: int) -> Iterator[None]:
        started_s = self._clock()
        yield
        spent_s = self._clock() - started_s
        if rollouts == 1:
            self._call_s = spent_s
            self._rollout_s = self._rollout_s or spent_s / 5
        else:
            self._rollout_s = max((spent_s - self._call_s) / rollouts, 0.6 * self._rollout_s, 1e-9)

    def affordable(self, wanted: int) -> int:
        """None at all if too few. One call is kept back, for the plan's own rollout."""
        left_s = _SHARE * (self._due_s - self._clock() - 2 * self._call_s)
        count = int(min(wanted, left_s / max(self._rollout_s, 1e-9)))
        self._rounds += 1
        if count >= min(wanted, _FEWEST):
            return count
        # Without any search, the tool would go on along a path that nothing has checked.
        return min(wanted, _FEWEST) if self._rounds == 1 else 0
