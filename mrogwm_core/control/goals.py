"""What the robot is asked to do: an aim for each of some objects."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from mrogwm_core.errors import require
from mrogwm_core.geometry.outlines import Angles, Places, bearing, long_axis, wrapped
from mrogwm_core.geometry.poses import Points, Pose, Poses, transform

Task = Literal["push", "clear", "arrange"]
Values = Float[np.ndarray, "*batch"]
MIDDLE_HALF_WIDTH_M = 0.15
_ARRANGED_M, _ARRANGED_RAD = 0.02, 0.1


@dataclass(frozen=True)
class Place:
    """Bring an object's origin over a point and, with a yaw, a body axis to that heading."""

    name: str
    xy_base: tuple[float, float]
    tolerance_m: float = 0.01
    yaw_rad: float | None = None
    axis_object: tuple[float, float, float] = (1.0, 0.0, 0.0)

    def way_m(self, T_base_object: Poses) -> Places:
        return self.xy_base - T_base_object[..., :2, 3]

    def turn_rad(self, T_base_object: Poses) -> Angles:
        if self.yaw_rad is None:
            return np.zeros(T_base_object.shape[:-2])
        return wrapped(self.yaw_rad - bearing(T_base_object[..., :2, :3] @ self.axis_object))

    def distance_m(self, T_base_object: Poses) -> Values:
        way_m = self.way_m(T_base_object)
        return np.hypot(way_m[..., 0], way_m[..., 1])

    def miss(self, T_base_object: Poses) -> Values:
        """In tolerances: under 1 where the aim is met."""
        turn = np.abs(self.turn_rad(T_base_object)) / _ARRANGED_RAD
        return np.maximum(self.distance_m(T_base_object) / self.tolerance_m, turn)


@dataclass(frozen=True)
class Outside:
    """Bring an object's origin out of the strip round y = 0."""

    name: str
    half_width_m: float
    side: int = 0  # the sign of y to leave by, or 0 for either
    tolerance_m: ClassVar[float] = 0.01  # it is aimed this far past the edge
    yaw_rad: ClassVar[None] = None

    def way_m(self, T_base_object: Poses) -> Places:
        way_m = self._side(T_base_object) * self.miss(T_base_object) * self.tolerance_m
        return way_m[..., None] * (0.0, 1.0)

    def turn_rad(self, T_base_object: Poses) -> Angles:
        return np.zeros(T_base_object.shape[:-2])

    def distance_m(self, T_base_object: Poses) -> Values:
        return np.maximum(self.miss(T_base_object) - 1, 0) * self.tolerance_m

    def miss(self, T_base_object: Poses) -> Values:
        inside_m = self.half_width_m - self._side(T_base_object) * T_base_object[..., 1, 3]
        return np.maximum(1 + inside_m / self.tolerance_m, 0)

    def _side(self, T_base_object: Poses) -> Values | int:
        return self.side or np.copysign(1.0, T_base_object[..., 1, 3])


Aim = Place | Outside


class Wish(NamedTuple):
    """Where an object should lie. Without an orientation, any yaw will do."""

    name: str
    xy_base: tuple[float, float]
    R_base_object: Float[np.ndarray, "3 3"] | None = None

    def place(self, p_object_surface: Points, T_base_object: Pose) -> Place:
        """The yaw is that of the longest axis that is level now. Roll about it is free."""
        if self.R_base_object is None:
            return Place(self.name, self.xy_base, _ARRANGED_M)
        x, y, z = long_axis(transform(T_base_object, p_object_surface)) @ T_base_object[:3, :3]
        axis_base = self.R_base_object @ (x, y, z)
        require(
            abs(axis_base[2]) < 0.5,
            f"the goal pose of {self.name} stands it on end; give its present pose, turned about z",
        )
        axis_object = float(x), float(y), float(z)
        return Place(self.name, self.xy_base, _ARRANGED_M, float(bearing(axis_base)), axis_object)


@dataclass(frozen=True)
class Goal:
    task: Task
    aims: tuple[Aim, ...]

    @classmethod
    def push(cls, name: str, xy_base: tuple[float, float]) -> Self:
        return cls("push", (Place(name, xy_base),))

    @classmethod
    def clear(cls, names: Iterable[str], half_width_m: float = MIDDLE_HALF_WIDTH_M) -> Self:
        return cls("clear", tuple(Outside(name, half_width_m) for name in names))

    @classmethod
    def arrange(cls, places: Iterable[Place]) -> Self:
        return cls("arrange", tuple(places))

    @property
    def parts(self) -> int:
        """Time limits count once for each: an object to arrange, or five to clear."""
        return len(self.aims) if self.task == "arrange" else -(-len(self.aims) // 5)

    def distance_m(self, T_base_objects: Mapping[str, Pose]) -> float:
        """Summed over the aims."""
        return float(sum(aim.distance_m(T_base_objects[aim.name]) for aim in self.aims))

    def holds(self, T_base_objects: Mapping[str, Pose]) -> bool:
        return all(aim.miss(T_base_objects[aim.name]) < 1 for aim in self.aims)
