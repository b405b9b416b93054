"""Pushes worth trying: reach a promising contact, round the object or over it, and push through."""

import numpy as np

from mrogwm_core.geometry.outlines import bearing, heading
from mrogwm_core.geometry.poses import Point
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.footprint import CONTACTS, SLANTS_RAD, Footprint
from mrogwm_core.planning.keypoints import KEYPOINTS, Keypoints
from mrogwm_core.planning.outlook import Outlook

_SPREADS_M = (0.012, 0.06)  # how much dearer than the best a drawn contact tends to be


def surface_proposals(
    outlook: Outlook, errand: Errand, count: int, rng: np.random.Generator
) -> Keypoints:
    footprint, ring, p_base_tip = errand.footprint, errand.footprint.ring, outlook.p_base_join
    prices_m = errand.prices_m(footprint.T_base_object, p_base_tip)
    spreads_m = rng.choice(_SPREADS_M, (count, 1))
    contacts = (prices_m - spreads_m * rng.gumbel(size=(count, CONTACTS))).argmin(axis=1)
    keypoints = np.empty((count, KEYPOINTS, 3))
    keypoints[..., 2] = footprint.floor_m + rng.exponential(0.005, (count, 1))
    standoffs_m = rng.uniform(0.0, 0.008, (count, 1))
    keypoints[:, 2, :2] = footprint.xy_base + ring[contacts, :2] + standoffs_m * ring[contacts, 2:4]
    keypoints[:, 3, :2] = keypoints[:, 2, :2] + _pushes_m(errand, contacts, rng)
    keypoints[:, :2, :2], sweeps = _ways_round(footprint, p_base_tip, contacts, rng)

    route = rng.random(count)
    over = route < np.minimum(sweeps, 0.15 + 0.008 / (footprint.top_m - footprint.floor_m + 0.02))
    keypoints[over, 0], keypoints[over, 1] = p_base_tip, keypoints[over, 2]
    leaning = rng.uniform(0, 0.4, (over.sum(), 1)) * (keypoints[over, 1] - p_base_tip)
    keypoints[over, 0] += leaning * rng.integers(2, size=(over.sum(), 1))
    keypoints[over, :2, 2] = footprint.top_m + rng.uniform(0.004, 0.02, (over.sum(), 1))
    direct = route > 0.1 + 5 * sweeps
    shares = np.linspace(0, 1, KEYPOINTS)[:, None]
    keypoints[direct] = keypoints[direct, 2:3] * (1 - shares) + keypoints[direct, 3:] * shares
    return keypoints


def _pushes_m(errand: Errand, contacts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    footprint, count = errand.footprint, len(contacts)
    need_m = footprint.need_m(errand.aim, footprint.T_base_object)
    gains_m = footprint.effects(errand.aim)[contacts] @ need_m
    slanted = bearing(-footprint.ring[contacts, 2:4]) + SLANTS_RAD[gains_m.argmax(axis=1)]
    turning = rng.random(count) < (0.2 if errand.aim.yaw_rad is None else 0.7)
    angles = np.where(turning, slanted, bearing(need_m)) + rng.normal(0, 0.15, count)
    lengths_m = np.where(
        turning,
        np.abs(gains_m.max(axis=1)) * rng.uniform(0.4, 1.3, count),
        np.hypot(*need_m[:2]) * rng.uniform(0.8, 1.2, count),
    )
    return (lengths_m + rng.uniform(0.0, 0.018, count))[:, None] * heading(angles)


def _ways_round(
    footprint: Footprint, p_base_tip: Point, contacts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Two points on the way to each contact, and the share of the ring that the way hugs."""
    ring, count = footprint.ring, len(contacts)
    offsets_m = p_base_tip[:2] - footprint.xy_base - ring[:, :2]
    nearest = np.linalg.norm(offsets_m, axis=1).argmin()
    steps = (np.arange(CONTACTS) - nearest + CONTACTS // 2) % CONTACTS - CONTACTS // 2
    seen = np.append(steps[(offsets_m * ring[:, 2:4]).sum(axis=1) > 0], 0)
    ends = steps[contacts]
    ends -= CONTACTS * np.sign(ends) * (rng.random(count) < 2 * (ends / CONTACTS) ** 2)
    starts = ends.clip(seen.min(), seen.max())
    shares = rng.normal((0.2, 0.7), 0.12, (count, 2))
    stops = np.rint(nearest + starts[:, None] + shares * (ends - starts)[:, None]).astype(int)
    sweeps, points = np.abs(ends - starts) / CONTACTS, ring[stops % CONTACTS]
    # Chords cut inside the ring, by more the longer they are.
    berths_m = (
        0.002 + rng.uniform(0.1, 1, (count, 2)) * (0.01 + 0.2 * sweeps * ring[:, 4].sum())[:, None]
    )
    return footprint.xy_base + points[..., :2] + berths_m[..., None] * points[..., 2:4], sweeps
