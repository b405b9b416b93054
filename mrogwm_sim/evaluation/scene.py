"""How true the Gaussians are, against the meshes and against views that the fit never saw."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import trimesh
from jaxtyping import Float
from scipy.spatial import KDTree
from tqdm import tqdm, trange

from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Points
from mrogwm_core.scene.drawing import draw
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import UnseenObjectError, reconstruct
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.scene.views import View
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.cameras import SCAN_CAMERA, RayCaster, facing_table
from mrogwm_sim.capture import Conditions, capture, numbered
from mrogwm_sim.world import TOOL

_HELD_OUT_ALL_ROUND = [facing_table(azimuth_deg, 45.0, 0.4) for azimuth_deg in range(20, 360, 60)]
_HELD_OUT_IN_FRONT = [facing_table(azimuth_deg, 45.0, 0.4) for azimuth_deg in (-25, 0, 25)]


@dataclass(frozen=True)
class SceneEvaluation:
    benchmark: Benchmark
    conditions: Conditions
    settings: SceneSettings
    device: torch.device

    def run(self, scenes: int) -> dict[str, Any]:
        rows = []
        for index in trange(scenes, desc="Scenes"):
            try:
                rows.append(self.run_scene(index))
            except UnseenObjectError as error:  # two cameras can miss a small object altogether
                tqdm.write(f"Scene {index} is left out: {error}")
        require(rows, "Every scene has an object that no view shows.")
        report = {key: float(np.median([row[key] for row in rows])) for key in rows[0]}
        return {
            **report,
            "fit_max_s": max(row["fit_s"] for row in rows),
            "scenes_left_out": scenes - len(rows),
        }

    def run_scene(self, index: int) -> dict[str, float]:
        layout = self.benchmark.layout(index)
        views = capture(layout.shapes, layout.T_base_objects, self.conditions)
        labels = numbered(len(layout.shapes))
        if index == 0:  # compiling is not part of a fit
            reconstruct(views, labels, TOOL, replace(self.settings, fit_steps=1), self.device)
        started_s = time.perf_counter()
        scene = reconstruct(views, labels, TOOL, self.settings, self.device)
        fit_s = time.perf_counter() - started_s
        seeded = reconstruct(
            views, labels, TOOL, replace(self.settings, fit_steps=0, background_m=0.0), self.device
        )
        caster = RayCaster(layout.shapes, exact=True)
        poses = _HELD_OUT_IN_FRONT if self.conditions == "field" else _HELD_OUT_ALL_ROUND
        held_out = [caster.render(SCAN_CAMERA, pose, layout.T_base_objects) for pose in poses]
        errors_m = [
            _to_mesh_m(m.centres, s.mesh)
            for m, s in zip(scene.objects.values(), layout.shapes, strict=True)
        ]
        return {
            "fit_s": fit_s,
            "surface_error_median": float(np.median(np.concatenate(errors_m))),
            **compare(scene, held_out),
            "depth_error_mean_before_fit": compare(seeded, held_out)["depth_error_mean"],
        }


def compare(scene: Scene, views: list[View]) -> dict[str, float]:
    """IoU is a mean over objects. Colour is compared on true pixels, and depth on shared ones."""
    drawn = [draw(scene, view.camera, view.T_base_camera) for view in views]
    (ours, our_m, our_rgb), (true, true_m, true_rgb) = (
        [np.array([getattr(view, name) for view in group]) for name in ("labels", "depth_m", "rgb")]
        for group in (drawn, views)
    )
    pairs = [(ours == label, true == label) for label in range(1, len(scene.objects) + 1)]
    misses_m = np.abs(our_m - true_m)[(ours == true) & (true > 0) & (true_m > 0)]
    return {
        "mask_iou": float(
            np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs if (a | b).any()])
        ),
        "psnr_db": float(
            -10 * np.log10((((our_rgb / 255 - true_rgb / 255)[true > 0]) ** 2).mean())
        ),
        "depth_error_mean": float(misses_m.mean()),
        "depth_error_median": float(np.median(misses_m)),
    }


def _to_mesh_m(points: Points, mesh: trimesh.Trimesh) -> Float[np.ndarray, "points"]:
    """To the nearest of the faces that have samples close by, so never less than the truth."""
    samples, faces = trimesh.sample.sample_surface(mesh, 60_000, seed=0)
    near = faces[KDTree(samples).query(points, k=4)[1]].ravel()
    repeated = points.repeat(4, axis=0).astype(float)
    # In millimetres, as trimesh takes our smallest faces for degenerate ones.
    closest = trimesh.triangles.closest_point(1000 * mesh.triangles[near], 1000 * repeated) / 1000
    return np.linalg.norm(closest - repeated, axis=1).reshape(-1, 4).min(axis=1)
