"""A whole goal in one message, from the action's node to the controller."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError

from mrogwm_core.control.goals import Task, Wish
from mrogwm_core.errors import InputError, require

_MAX_LENGTH = 100_000
_Row = tuple[float, float, float]


class GoalRequest(BaseModel):
    id: str  # comes back in the status
    task: Task
    places: list[tuple[str, tuple[float, float], tuple[_Row, _Row, _Row] | None]]  # as in Wish

    @classmethod
    def from_json(cls, text: str) -> Self:
        require(len(text) <= _MAX_LENGTH, f"the request is over {_MAX_LENGTH} characters long")
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise InputError(f"the request cannot be read: {error.errors()[0]['msg']}") from error

    def wishes(self) -> list[Wish]:
        return [Wish(name, xy, R and np.array(R)) for name, xy, R in self.places]
