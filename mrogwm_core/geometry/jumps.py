"""Pose estimators flip and jump now and then."""

from mrogwm_core.geometry.poses import Pose, displacement

_JUMP_M, _JUMP_RAD = 0.04, 0.8
_MOST_DOUBTS = 2  # in a row. More means that the thing is tumbling


class JumpFilter:
    """A pose that jumps is believed only once the next one agrees with it."""

    def __init__(self) -> None:
        self._recent: list[Pose] = []  # the last that was believed, and the doubted ones since

    def believes(self, T_base_thing: Pose) -> bool:
        moves = [displacement(known, T_base_thing) for known in self._recent]
        near = any(far_m < _JUMP_M and turn_rad < _JUMP_RAD for far_m, turn_rad in moves)
        believed = near or not 0 < len(moves) <= _MOST_DOUBTS
        self._recent = [T_base_thing] if believed else [*self._recent, T_base_thing]
        return believed
