"""Follows every object of a scene. The world model predicts, and what the cameras see corrects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.weights import Network
from mrogwm_core.geometry.poses import Points, Pose, invert, make_pose, transform
from mrogwm_core.geometry.tracks import PoseTrack, between
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.views import View
from mrogwm_core.timing import HISTORY, MODEL_STEP_S
from mrogwm_core.tracking.alignment import Alignment, Measured, align

_POINTS_PER_VIEW, _MIN_POINTS = 300, 12
_ABOVE_TABLE_M = 0.003  # lower points are as likely the table's, where a mask spills over
_FITS, _FITS_WELL, _CLEARLY_BETTER = 0.3, 0.6, 0.2  # shares of inliers
_JITTER_M, _STILL_M = 0.0012, 0.0003
_DOUBT_S, _MAX_UNSEEN_M = 0.5, 0.04
_MAX_UNSEEN_AT_REST_M = 0.004  # or a guess could pass for a goal reached
_SEARCH = Rotation.create_group("O").as_matrix()  # every way of lying on another side


@dataclass
class _Object:
    label: int
    surface: Points  # a few points of it
    T_base_scanned: Pose
    T_base_object: Pose
    track: PoseTrack = field(default_factory=PoseTrack)
    unseen_m: float = 0.0  # moved by prediction alone
    doubted_s: float | None = None  # since when the cameras have disagreed
    lost: str = ""


class Tracker:
    def __init__(
        self,
        network: Network,
        scene: Scene,
        labels: Mapping[str, int],
        earlier: "Tracker | None" = None,
    ) -> None:
        """Objects start where they were scanned, unless the scene refines the earlier one's."""
        self._model, self._table_z_m = WorldModel(network, scene), scene.table_z_m
        self._objects: dict[str, _Object] = {}
        for name, model in scene.objects.items():
            surface = model.surface()[0]
            few = surface[:: len(surface) // 100 + 1]
            pose = model.T_base_object.astype(float)
            old = earlier._objects.get(name) if earlier else None
            same = old and (old.T_base_scanned == pose).all()
            self._objects[name] = (
                replace(old, surface=few)
                if old and same
                else _Object(labels[name], few, pose, pose)
            )
        self._last: tuple[float, Pose | None] | None = None
        self._R_base_tool, self._tool = np.zeros((3, 3)), PoseTrack()
        align(self._model.bodies, 0, np.ones((1, 6)), np.eye(4))  # compiles it, before time matters

    @property
    def poses(self) -> dict[str, Pose]:
        """Of the objects that are not lost."""
        return {name: o.T_base_object for name, o in self._objects.items() if not o.lost}

    @property
    def lost(self) -> dict[str, str]:
        """With the reasons. A lost object is taken up again as soon as it is seen."""
        return {name: o.lost for name, o in self._objects.items() if o.lost}

    def update(self, time_s: float, views: Sequence[View], T_base_tool: Pose | None) -> None:
        """`views` are those that the cameras took at about this time."""
        priors = self._predict(time_s, T_base_tool)
        labelled = [np.flatnonzero(view.labels > 0) for view in views]
        self._last = time_s, T_base_tool
        if T_base_tool is not None:
            self._tool.add(time_s, T_base_tool)
        for body, (thing, prior) in enumerate(zip(self._objects.values(), priors, strict=True)):
            measured = self._measure(thing.label, views, labelled)
            found = (
                self._locate(body, thing, measured, prior) if len(measured) >= _MIN_POINTS else None
            )
            predicted_m = _travel_m(thing, prior)
            if found and found.inliers >= (_FITS_WELL if thing.lost else _FITS):
                thing.unseen_m, thing.doubted_s, thing.lost = 0.0, None, ""
                # Jitter would look like motion to the planner.
                if predicted_m > _STILL_M or _travel_m(thing, found.T_base_body) > _JITTER_M:
                    thing.T_base_object = found.T_base_body
            elif not thing.lost:
                if predicted_m > _STILL_M:
                    thing.T_base_object, thing.unseen_m = prior, thing.unseen_m + predicted_m
                thing.lost = _reason_to_give_up(
                    thing,
                    time_s,
                    views,
                    mismatched=found is not None,
                    moving=predicted_m > _STILL_M,
                )
            thing.track.add(time_s, thing.T_base_object)

    def _predict(self, time_s: float, T_base_tool: Pose | None) -> list[Pose]:
        poses = [thing.T_base_object for thing in self._objects.values()]
        if self._last is None or time_s <= self._last[0]:
            return poses
        (last_s, T_base_last), tips = self._last, np.full((2, 3), 100.0)  # a tool that is far away
        steps = min((time_s - last_s) / MODEL_STEP_S, 5)
        times_s, earlier_tips = last_s - MODEL_STEP_S * np.arange(HISTORY)[::-1], None
        if T_base_tool is not None and T_base_last is not None:
            if np.abs(T_base_tool[:3, :3] - self._R_base_tool).max() > 0.05:
                self._R_base_tool = T_base_tool[:3, :3]
                self._model.turn_tool(self._R_base_tool)
            # The tip's measured move, at the same speed for a whole number of the model's steps.
            shares = np.arange(np.ceil(steps) + 1)[:, None] / steps
            tips = T_base_last[:3, 3] + shares * (T_base_tool - T_base_last)[:3, 3]
            earlier_tips = np.array([self._tool.at(t)[:3, 3] for t in times_s[:-1]])
        history = np.array(
            [[thing.track.at(t) for thing in self._objects.values()] for t in times_s]
        )
        rollouts = self._model.rollout(history, tips[None], earlier_tips)
        after = rollouts.T_base_objects[0, -1].astype(float)
        return [
            between(a, b, min(steps / (len(tips) - 1), 1.0))
            for a, b in zip(poses, after, strict=True)
        ]

    def _measure(self, label: int, views: Sequence[View], labelled: list[np.ndarray]) -> Measured:
        parts = [np.empty((0, 6))]
        for view, pixels in zip(views, labelled, strict=True):
            pixels = pixels[(view.labels.take(pixels) == label) & (view.depth_m.take(pixels) > 0)]
            p_base = view.p_base_at(
                pixels[
                    np.linspace(0, len(pixels) - 1, min(len(pixels), _POINTS_PER_VIEW)).astype(int)
                ]
            )
            p_base = p_base[p_base[:, 2] > self._table_z_m + _ABOVE_TABLE_M]
            parts.append(
                np.hstack([p_base, np.broadcast_to(view.T_base_camera[:3, 3], p_base.shape)])
            )
        return np.concatenate(parts)

    def _locate(self, body: int, thing: _Object, measured: Measured, prior: Pose) -> Alignment:
        bodies = self._model.bodies
        near = align(bodies, body, measured, prior)
        if near.inliers >= _FITS_WELL + _CLEARLY_BETTER:
            return near
        # It moved further than predicted: start again from where its points are.
        middle = np.median(measured[:, :3], axis=0)
        few = measured[:: len(measured) // 100 + 1]
        turns = _SEARCH if near.inliers < _FITS_WELL else np.eye(3)[None]
        guesses = []
        for R in turns @ near.T_base_body[:3, :3]:
            guess = make_pose(R, middle - R @ thing.surface.mean(axis=0))
            guess[2, 3] += self._table_z_m - transform(guess, thing.surface)[:, 2].min()
            guesses.append(align(bodies, body, few, guess))
        # Of equally good ones, as a symmetric object has, the one that has turned least.
        best = max(
            guesses, key=lambda g: g.inliers + 0.02 * np.sum(g.T_base_body[:3, :3] * prior[:3, :3])
        )
        far = align(bodies, body, measured, best.T_base_body)
        return far if far.inliers > max(near.inliers + _CLEARLY_BETTER, _FITS_WELL) else near


def _travel_m(thing: _Object, T_base_new: Pose) -> float:
    moves = transform(T_base_new, thing.surface) - transform(thing.T_base_object, thing.surface)
    return float(np.sqrt((moves**2).sum(axis=1).mean()))


def _reason_to_give_up(
    thing: _Object, time_s: float, views: Sequence[View], mismatched: bool, moving: bool
) -> str:
    """An object that is merely hidden, and that nothing pushes, is not lost."""
    if thing.unseen_m > _MAX_UNSEEN_M:
        return f"it has moved {_MAX_UNSEEN_M} m while out of sight"
    if mismatched:
        doubt = "its pixels do not fit its shape"
    elif any(_is_seen_through(thing, view) for view in views):
        doubt = "it is not where it was"
    elif not moving and thing.unseen_m > _MAX_UNSEEN_AT_REST_M:
        doubt = "it has come to rest out of sight"
    else:
        thing.doubted_s = None
        return ""
    thing.doubted_s = time_s if thing.doubted_s is None else thing.doubted_s
    return doubt if time_s - thing.doubted_s >= _DOUBT_S else ""


def _is_seen_through(thing: _Object, view: View) -> bool:
    p_camera = transform(invert(view.T_base_camera) @ thing.T_base_object, thing.surface)
    points, rows, columns = view.camera.pixels_of(p_camera)
    beyond = view.depth_m[rows, columns] > p_camera[points, 2] + 0.006
    return bool(beyond.sum() > 0.4 * len(thing.surface))
