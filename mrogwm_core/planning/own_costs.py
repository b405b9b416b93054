"""Cost terms that users write."""

import runpy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mrogwm_core.dynamics.model import Rollouts
from mrogwm_core.errors import InputError, require
from mrogwm_core.planning.costs import Cost, Costs

_FORBIDDEN_M = 1e6


def cost_name(term: Cost) -> str:
    return getattr(term, "name", getattr(term, "__name__", type(term).__name__))


@dataclass(frozen=True)
class Checked:
    """Turns a term's faults into errors that name it."""

    term: Cost

    @property
    def name(self) -> str:
        return cost_name(self.term)

    def __call__(self, rollouts: Rollouts) -> Costs:
        try:
            costs = np.asarray(self.term(rollouts), float)
        except Exception as error:
            raise InputError(f"the cost {self.name} raised {error!r}") from error
        paths = len(rollouts.p_base_tips)
        require(
            costs.shape == (paths,),
            f"the cost {self.name} must give one number a path, {paths} in all, not {costs.shape}",
        )
        require((costs > -np.inf).all(), f"the cost {self.name} gave NaN or minus infinity")
        # Where every path is forbidden, the other terms must still rank them.
        return np.minimum(costs, _FORBIDDEN_M)


def load_cost(reference: str) -> Cost:
    """From FILE.py:NAME. The file is run, as any Python program would be."""
    file, _, name = reference.rpartition(":")
    require(file and name, f"planner.costs: write '{reference}' as FILE.py:NAME.")
    try:
        term: Any = runpy.run_path(str(Path(file).expanduser())).get(name)
        term = term() if isinstance(term, type) else term
    except Exception as error:
        raise InputError(f"planner.costs: {file} cannot be run: {error!r}") from error
    require(callable(term), f"planner.costs: {file} has no function or class {name}.")
    return term
