"""Which pixels of each view belong to an object, to the tool, or to the background near them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening
from scipy.spatial import KDTree

from mrogwm_core.geometry.poses import Points, Pose, invert, transform
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.clouds import Sighting
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.scene.table import CLEAN_M, Table
from mrogwm_core.scene.views import BACKGROUND, Mask, View, window

_PIXEL_M = 0.0012  # finer pixels add cost, and nothing that a Gaussian could hold
_BACKGROUND_VIEWS = 8
_SPILL_PIXELS = 2


def compact(view: View, labels: Sequence[int], tool: Tool, settings: SceneSettings) -> View | None:
    """The part of a view that is worth keeping, if any is."""
    wanted = np.isin(view.labels, labels)
    depths_m = view.depth_m[wanted & (view.depth_m > 0)]
    if not len(depths_m):
        return None
    pixel_m = float(np.median(depths_m)) / view.camera.fx
    margin_pixels = round(max(settings.background_m, 0.05) / pixel_m)
    wanted |= _tool_mask(view, tool, settings)
    return view.cropped(*window(wanted, margin_pixels, stride=math.ceil(_PIXEL_M / pixel_m)))


def of_object(
    views: Sequence[View], label: int, table: Table
) -> tuple[Pose | None, list[Sighting]]:
    """Its first pose, and its sightings. If no view gives its pose, it must not have moved."""
    poses = [view.T_base_objects.get(label) for view in views]
    first = next((pose for pose in poses if pose is not None), None)
    sightings = []
    for view, pose in zip(views, poses, strict=True):
        if first is None or pose is not None:
            mask = _trimmed(view, label, table)
            sightings.append(
                Sighting(view, mask, np.eye(4) if first is None else pose @ invert(first))
            )
    return first, sightings


def of_tool(
    views: Sequence[View], tool: Tool, settings: SceneSettings
) -> tuple[Pose, list[Sighting]]:
    posed = [(view, view.T_base_tool) for view in views if view.T_base_tool is not None]
    first = posed[0][1] if posed else np.eye(4)
    return first, [
        Sighting(view, _tool_mask(view, tool, settings), pose @ invert(first))
        for view, pose in posed
    ]


def of_background(
    views: Sequence[View], p_base_objects: Points, settings: SceneSettings
) -> list[Sighting]:
    tree, sightings = KDTree(p_base_objects[:: len(p_base_objects) // 300 + 1]), []
    for view in (
        views if settings.fit.fits_background else views[:: len(views) // _BACKGROUND_VIEWS + 1]
    ):
        mask = (view.labels == BACKGROUND) & (view.depth_m > 0)
        mask[mask] = np.isfinite(
            tree.query(view.p_base(mask), eps=0.1, distance_upper_bound=settings.background_m)[0]
        )
        sightings.append(Sighting(view, mask, np.eye(4)))
    return sightings


def _trimmed(view: View, label: int, table: Table) -> Mask:
    """Real masks spill onto the table and onto whatever is behind or in front."""
    own = view.labels == label
    measured, heights_m = own & (view.depth_m > 0), np.full(own.shape, np.nan)
    heights_m[measured] = np.abs(table.height_m(view.p_base(measured)))
    mask = own & ~(heights_m <= min(2 * table.noise_m, 0.004))
    if table.noise_m < CLEAN_M:
        return mask
    # Noise lifts some of the table's pixels, but only as lone specks.
    mask = binary_opening(mask, np.ones((2, 2))) | (heights_m > 5 * table.noise_m)
    return mask & ~binary_dilation((view.labels != BACKGROUND) & ~own, iterations=_SPILL_PIXELS)


def _tool_mask(view: View, tool: Tool, settings: SceneSettings) -> Mask:
    """The robot's pixels that move with the tip: those of the stick and the hand."""
    if view.T_base_tool is None:
        return np.zeros(view.labels.shape, bool)
    mask = np.isin(view.labels, settings.robot_labels) & (view.depth_m > 0)
    x, y, z = transform(invert(view.T_base_tool), view.p_base(mask)).T
    mask[mask] = (np.abs(x) < 0.05) & (np.abs(y) < 0.12) & (z < 0.01) & (z > -tool.hand_to_tip_m)
    return mask
