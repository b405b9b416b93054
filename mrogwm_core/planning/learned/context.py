"""What the proposals' networks are told: the tool and the goal, Gaussians, and maps."""

import numpy as np
import torch

from mrogwm_core.diffusion.networks import Size
from mrogwm_core.diffusion.problem import Context
from mrogwm_core.geometry.outlines import heading
from mrogwm_core.geometry.poses import transform
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.keypoints import KEYPOINTS
from mrogwm_core.planning.learned.frame import PushFrame
from mrogwm_core.planning.outlook import Outlook

_GAUSSIANS = 16  # of the pushed object, and as many of its neighbours
_RAYS = heading(np.linspace(0, 2 * np.pi, 12, endpoint=False))
_GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 40)] * 2, [0.0]), axis=-1)[:, :, 0]
_UNIT_M = 0.1
SIZE = Size(KEYPOINTS, axes=3, ego_features=19 + 2 * len(_RAYS), token_features=7, channels=4)


def describe(outlook: Outlook, errand: Errand, frame: PushFrame) -> Context:
    """Of one scene."""
    footprint = errand.footprint
    prices_m = errand.prices_m(footprint.T_base_object, outlook.p_base_join)
    dearness = np.tanh((prices_m - prices_m.min()) / _UNIT_M)
    parts = (
        frame.from_base(outlook.p_base_join).clip(-1, 1),
        _ego(outlook, errand, frame, dearness),
        _gaussians(outlook, errand, frame),
        _maps(errand, frame, dearness),
    )
    return Context(*(torch.tensor(part, dtype=torch.float32)[None] for part in parts))


def _ego(outlook: Outlook, errand: Errand, frame: PushFrame, dearness: np.ndarray) -> np.ndarray:
    footprint, tip = errand.footprint, outlook.p_base_join
    need_m = footprint.need_m(errand.aim, footprint.T_base_object)
    best = footprint.ring[dearness.argmin()]
    contact = np.append(footprint.xy_base + best[:2], footprint.floor_m)
    landmarks = frame.from_base(np.array([tip, contact, errand.tip_when_done()]))
    lengths_m = [
        np.hypot(*need_m[:2]),
        frame.side * need_m[2],
        footprint.top_m - footprint.floor_m,
        footprint.gyration_m,
        *frame.aligned_m(tip[:2]),
    ]
    return np.concatenate(
        [
            4 * landmarks.clip(-1.5, 1.5).ravel(),
            np.arcsinh(np.array(lengths_m) / 0.02),
            frame.aligned_m(footprint.xy_base + best[2:4]),
            [footprint.is_tall, errand.aim.yaw_rad is not None],
            frame.toward(frame.radii_m, _RAYS) / _UNIT_M,
            frame.toward(dearness, _RAYS),
        ]
    )


def _gaussians(outlook: Outlook, errand: Errand, frame: PushFrame) -> np.ndarray:
    footprint = errand.footprint
    # The tail of each surface is an even sample of its Gaussians' centres.
    samples = np.array([surface[-_GAUSSIANS:] for surface in outlook.table.surfaces])
    p_base = np.concatenate(list(map(transform, outlook.T_base_history[-1], samples)))
    own = np.arange(len(p_base)) // _GAUSSIANS == errand.index
    far_m = np.linalg.norm(p_base[:, :2] - footprint.xy_base, axis=1)
    near = np.resize(np.argsort(far_m - 10 * own), 2 * _GAUSSIANS)
    p_base, heights_m = p_base[near], p_base[near, 2] - footprint.floor_m
    metric_m = np.column_stack([frame.aligned_m(p_base[:, :2]), heights_m])
    return np.column_stack([4 * frame.from_base(p_base), metric_m / _UNIT_M, own[near]]).clip(-6, 6)


def _maps(errand: Errand, frame: PushFrame, dearness: np.ndarray) -> np.ndarray:
    xy_base, floor = frame.to_base(_GRID)[..., :2], errand.floor
    return np.array(
        [
            np.tanh(floor.at(errand.room_m, xy_base) / 0.03),
            np.tanh(floor.at(floor.margin_m, xy_base) / _UNIT_M),
            2 * frame.toward(dearness, _GRID),
            frame.toward(frame.radii_m, _GRID) / _UNIT_M,
        ]
    )
