"""Gradient descent on anchors, so that their Gaussians render what the cameras saw."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import one_hot

from mrogwm_core.geometry.poses import Pose, invert, transform
from mrogwm_core.scene.anchors import GAUSSIANS_PER_ANCHOR, Anchors, adapt
from mrogwm_core.scene.clouds import Sighting
from mrogwm_core.scene.decoders import ShapeDecoders, decode, make_decoder
from mrogwm_core.scene.descent import Descent
from mrogwm_core.scene.losses import NO_BODY, Target, loss, roughness
from mrogwm_core.scene.model import ObjectModel
from mrogwm_core.scene.rendering.discs import Discs
from mrogwm_core.scene.rendering.rasteriser import rasterise
from mrogwm_core.scene.settings import FitSettings
from mrogwm_core.scene.views import BACKGROUND, window

_DECODER_RATE = 0.003
_NORMALS_FROM = 0.25  # of the steps


class Fit:
    """Bodies that are fitted together, one view a step. Shape decoders learn unless frozen."""

    def __init__(
        self,
        anchors: Anchors,
        sightings: Sequence[Sequence[Sighting]],  # per body
        shape: ShapeDecoders,
        settings: FitSettings,
        anchor_m: float,
        noise_m: float,
    ) -> None:
        self._shape = shape
        self._settings = settings
        self._anchor_m = anchor_m
        self._noise_m = noise_m
        self._device = next(shape.parameters()).device
        self._colour = make_decoder(3, gain=0.0).to(self._device)
        by_view: dict[int, dict[int, Sighting]] = {}
        for body, own in enumerate(sightings):
            for sighting in own:
                by_view.setdefault(id(sighting.view), {})[body] = sighting
        self._bodies, self._done = len(sightings), 0
        self._views = [
            seen for seen in by_view.values() if any(s.mask.any() for s in seen.values())
        ]
        self._order = np.random.default_rng(0).permutation(
            max(settings.steps, len(self._views))
        ) % len(self._views)
        self._adopt(Anchors(*(part.to(self._device) for part in anchors)))

    def _adopt(self, anchors: Anchors) -> None:
        self.anchors = anchors
        self._body_of = anchors.body.repeat_interleave(GAUSSIANS_PER_ANCHOR)
        self._ids = one_hot(self._body_of, self._bodies).float()
        self._pulls = torch.zeros_like(anchors.seed_sigmas_m)
        self._descents: list[Descent] = []

    def step(self) -> bool:
        """False once there is none left to take."""
        settings, share = self._settings, self._done / max(self._settings.steps, 1)
        if self._done == settings.steps:
            return False
        if 0 < share <= 0.5 and self._done % settings.adapt_every == 0:
            opacities = self._discs().opacities.detach().view_as(self._pulls)
            self._adopt(adapt(self.anchors, opacities, self._pulls, self._anchor_m))
        self._descents = self._descents or self._make_descents()
        target = self._target(self._views[self._order[self._done]])
        discs = self._discs().moved(target.T_camera_bodies[self._body_of]).one_sided()
        discs = discs._replace(opacities=discs.opacities * target.present[self._body_of])
        rendering = rasterise(discs, torch.cat([discs.rgb, self._ids], dim=1), target.camera)
        loss(
            rendering, target, self._noise_m, settings.ssim_weight, share >= _NORMALS_FROM
        ).backward()
        self._pulls += torch.linalg.vector_norm(self.anchors.offsets.grad, dim=2)
        for descent in self._descents:
            descent.step((1 + math.cos(math.pi * share)) / 2)
        self._done += 1
        return True

    @torch.no_grad()
    def model(self, body: int, T_base_object: Pose) -> ObjectModel:
        """In the frame of an object that had this pose when it was first seen."""
        T_object_base = invert(T_base_object).astype(np.float32)
        anchors = self.anchors.take(self.anchors.body == body)
        discs = decode(anchors, self._shape, self._colour).moved(
            anchors.offsets.new_tensor(T_object_base)
        )
        centres, axes_u, axes_v, opacities, rgb = (
            part.cpu().contiguous().numpy() for part in discs
        )
        latents = torch.cat([anchors.spatial, anchors.colour], dim=1).cpu().numpy()
        p_anchor = transform(T_object_base, anchors.p_anchor.cpu().numpy())
        return ObjectModel(
            T_base_object, p_anchor, latents, centres, axes_u, axes_v, opacities, rgb.clip(0, 1)
        )

    def _discs(self) -> Discs:
        return decode(self.anchors, self._shape, self._colour)

    def _make_descents(self) -> list[Descent]:
        offsets, *latents = (part.requires_grad_() for part in self.anchors[-3:])
        decoders = [
            p for p in (*self._colour.parameters(), *self._shape.parameters()) if p.requires_grad
        ]
        offset_rate_m = self._settings.offset_rate_m / roughness(self._noise_m) ** 1.2
        return [
            Descent([offsets], offset_rate_m),
            Descent(latents, self._settings.latent_rate),
            Descent(decoders, _DECODER_RATE),
        ]

    def _target(self, seen: dict[int, Sighting]) -> Target:
        view = next(iter(seen.values())).view
        bodies = np.full(view.labels.shape, NO_BODY)
        T_camera_bodies = np.tile(np.eye(4, dtype=np.float32), (self._bodies, 1, 1))
        for body, sighting in seen.items():
            bodies[sighting.mask] = body
            T_camera_bodies[body] = invert(sighting.T_body_camera)
        crop = window(bodies != NO_BODY, margin_pixels=4)
        view, bodies = view.cropped(*crop), bodies[crop]
        present = np.isin(np.arange(self._bodies), list(seen))
        unclaimed = (view.labels == BACKGROUND) & (bodies == NO_BODY)
        arrays = (
            T_camera_bodies,
            present,
            view.rgb / np.float32(255),
            view.depth_m,
            bodies,
            unclaimed,
        )
        return Target(
            view.camera, *(torch.as_tensor(array, device=self._device) for array in arrays)
        )
