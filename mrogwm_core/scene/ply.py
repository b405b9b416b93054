"""One object's Gaussians as the PLY file of 3D Gaussian Splatting, which splat viewers open."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logit

from mrogwm_core.scene.model import ObjectModel
from mrogwm_core.storage import write_atomically

_SH_DEGREE_0 = 0.5 / np.sqrt(np.pi)
_THICKNESS_M = 1e-5  # viewers draw ellipsoids
_PROPERTIES = (
    "x y z nx ny nz f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"
)


def write_ply(file: Path, model: ObjectModel) -> None:
    axes = np.stack(
        [model.axes_u, model.axes_v, np.cross(model.axes_u, model.axes_v)], axis=2
    ).astype(float)
    scales_m = np.linalg.norm(axes, axis=1)
    axes /= scales_m[:, None]
    scales_m[:, 2] = _THICKNESS_M
    wxyz = np.roll(Rotation.from_matrix(axes).as_quat(), 1, axis=1)
    colours, opacities = (model.rgb - 0.5) / _SH_DEGREE_0, logit(model.opacities)
    rows = np.column_stack(
        [model.centres, axes[..., 2], colours, opacities, np.log(scales_m), wxyz]
    )
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}"]
    header += [*(f"property float {name}" for name in _PROPERTIES.split()), "end_header", ""]
    write_atomically(file, "\n".join(header).encode() + rows.astype("<f4").tobytes())
