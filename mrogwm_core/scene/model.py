"""The object-centric Gaussian scene, and its saved form."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float

from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.storage import Arrays, Format, prefixed, under, write_atomically

_SCENE = Format("mrogwm scene", 1)
_EXTRAS = ("tool_model", "background")
_MIN_SOLID_OPACITY = 0.1
_TABLE_RADIUS_M = 0.45


@dataclass(frozen=True)
class ObjectModel:
    """One rigid object, in its own frame. Gaussians 5a to 5a + 4 come from anchor a."""

    T_base_object: Pose  # when it was first seen
    anchors: Float[np.ndarray, "anchors 3"]
    latents: Float[np.ndarray, "anchors 32"]  # 16 spatial, then 16 of colour
    centres: Float[np.ndarray, "gaussians 3"]
    axes_u: Float[np.ndarray, "gaussians 3"]  # one standard deviation long; u x v points outward
    axes_v: Float[np.ndarray, "gaussians 3"]
    opacities: Float[np.ndarray, "gaussians"]
    rgb: Float[np.ndarray, "gaussians 3"]

    def surface(self) -> tuple[Float[np.ndarray, "points 3"], Float[np.ndarray, "points 3"]]:
        """Centres and outward unit normals of the Gaussians that the fit did not fade out."""
        solid = self._solid()
        normals = np.cross(self.axes_u[solid], self.axes_v[solid])
        return self.centres[solid], normals / np.linalg.norm(normals, axis=1, keepdims=True)

    def outline(self) -> Float[np.ndarray, "points 3"]:
        """Points on those Gaussians' rims, which reach the edges that centres stop short of."""
        solid = self._solid()
        rims = np.array([self.axes_u, -self.axes_u, self.axes_v, -self.axes_v])[:, solid]
        return (self.centres[solid] + 0.6 * rims).reshape(-1, 3)

    def _solid(self) -> Bool[np.ndarray, "gaussians"]:
        return self.opacities >= min(_MIN_SOLID_OPACITY, np.median(self.opacities))


@dataclass(frozen=True)
class Scene:
    objects: dict[str, ObjectModel]
    table_z_m: float
    tool: Tool
    revision: int = 0
    tool_model: ObjectModel | None = None  # if the views showed the tool
    background: ObjectModel | None = None  # near the objects, in the base frame
    decoders: str = ""  # the fingerprint of those that give the spatial latents their meaning
    table_slope: float = 0.0  # as scanned; planning takes the table to be level

    @property
    def table_top_m(self) -> float:
        """The highest that the table gets within the arm's reach."""
        return self.table_z_m + self.table_slope * _TABLE_RADIUS_M

    def to_bytes(self) -> bytes:
        arrays = {}
        for i, model in enumerate(self.objects.values()):
            arrays.update(prefixed(str(i), vars(model)))
        for name in _EXTRAS:
            if extra := getattr(self, name):
                arrays.update(prefixed(name, vars(extra)))
        return _SCENE.encode(
            arrays,
            names=list(self.objects),
            table_z_m=self.table_z_m,
            tool=asdict(self.tool),
            revision=self.revision,
            decoders=self.decoders,
            table_slope=self.table_slope,
        )

    def save(self, file: Path | str) -> None:
        write_atomically(Path(file), self.to_bytes())

    @classmethod
    def load(cls, file: Path | str) -> Self:
        return cls.from_bytes(Path(file).read_bytes(), str(file))

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> Self:
        try:
            return cls._from_parts(*_SCENE.decode(data, source))
        except (KeyError, TypeError) as error:
            raise InputError(f"{source} is not a whole scene ({error!r}).") from error

    @classmethod
    def _from_parts(cls, arrays: Arrays, header: dict[str, Any]) -> Self:
        objects = {
            name: ObjectModel(**under(str(i), arrays)) for i, name in enumerate(header["names"])
        }
        tool_model, background = (
            ObjectModel(**part) if (part := under(name, arrays)) else None for name in _EXTRAS
        )
        tool = Tool(**header["tool"])
        return cls(
            objects,
            header["table_z_m"],
            tool,
            header["revision"],
            tool_model,
            background,
            header["decoders"],
            header["table_slope"],
        )
