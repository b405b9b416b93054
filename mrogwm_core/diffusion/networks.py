"""The generator's denoiser, and the coarse-to-fine mode selector."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import grid_sample

from mrogwm_core.diffusion.problem import Context, Paths

TRUNCATION = 8  # the step of the noise schedule at which denoising starts
_OCTAVES, _HEADS = 4, 4
Queries = Float[Tensor, "scenes paths width"]


@dataclass(frozen=True)
class Size:
    waypoints: int
    axes: int
    ego_features: int
    token_features: int
    channels: int
    anchors: int = 20
    width: int = 96
    kept: int = 16  # by the coarse scorer
    fine_layers: int = 3  # 0 leaves a one-stage selector


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


class _Reader(nn.Module):
    """A path's query holds its waypoints, the maps' values under them, and the ego's state."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        per_waypoint = size.axes * (1 + 2 * _OCTAVES) + size.channels
        self.path = nn.Linear(size.waypoints * per_waypoint, size.width)
        self.ego = _mlp(size.ego_features, size.width, size.width)
        self.token = _mlp(size.token_features, size.width, size.width)
        self.mix = _mlp(size.width, 2 * size.width, size.width)

    def forward(self, paths: Paths, context: Context) -> Queries:
        phases = (paths[..., None] * torch.pi * 2 ** torch.arange(_OCTAVES)).flatten(-2)
        under = grid_sample(context.maps, paths[..., :2], "bilinear", "border", align_corners=True)
        features = torch.cat([4 * paths, phases.sin(), phases.cos(), under.movedim(1, -1)], dim=-1)
        queries = self.path(features.flatten(2)) + self.ego(context.ego)[:, None]
        return queries + self.mix(queries)


class Generator(nn.Module):
    anchors: Float[Tensor, "anchors waypoints axes"]

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.zeros(size.anchors, size.waypoints, size.axes))
        self.reader = _Reader(size)
        self.intents = nn.Parameter(torch.zeros(size.anchors, size.width))
        self.attention = nn.MultiheadAttention(size.width, _HEADS, batch_first=True)
        self.feed_forward = _mlp(size.width, 2 * size.width, size.width)
        self.norms = nn.ModuleList(nn.LayerNorm(size.width) for _ in range(2))
        self.modulations = nn.Parameter(torch.zeros(TRUNCATION + 1, 2, size.width))
        self.head = _mlp(size.width, size.width, size.waypoints * size.axes)

    def forward(
        self, noisy: Paths, step: int, intents: Int[Tensor, "scenes paths"], context: Context
    ) -> Paths:
        """The estimate of the clean paths. `intents` are their anchors' indices."""
        queries = self.reader(noisy, context) + self.intents[intents]
        tokens = self.reader.token(context.tokens)
        heard = self.attention(queries, tokens, tokens, need_weights=False)[0]
        queries = self.norms[0](queries + heard)
        queries = self.norms[1](queries + self.feed_forward(queries))
        scale, shift = self.modulations[step]
        return noisy + 0.2 * self.head(queries * (1 + scale) + shift).view_as(noisy)


class Scoring(NamedTuple):
    """By one layer of the selector."""

    paths: Int[Tensor, "scenes scored"]
    safety_logits: Float[Tensor, "scenes scored"]
    progress_logits: Float[Tensor, "scenes scored"]

    @property
    def scores(self) -> Float[Tensor, "scenes scored"]:
        return self.safety_logits.sigmoid() * self.progress_logits.sigmoid()


class Selector(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self._kept, self.reader = size.kept, _Reader(size)
        self.coarse = self._layer(size.width)
        self.fine = nn.ModuleList(self._layer(size.width) for _ in range(size.fine_layers))
        self.coarse_head, self.fine_head = (_mlp(size.width, size.width, 2) for _ in range(2))

    @staticmethod
    def _layer(width: int) -> nn.Module:
        return nn.TransformerDecoderLayer(width, _HEADS, width, 0.0, batch_first=True)

    def forward(self, paths: Paths, context: Context) -> list[Scoring]:
        """The coarse scorer's, of every path. Then each fine layer's, of the best."""
        tokens = self.reader.token(context.tokens)
        queries = self.coarse(self.reader(paths, context), tokens)
        every = torch.arange(paths.shape[1]).expand(paths.shape[:2])
        scorings = [Scoring(every, *self.coarse_head(queries).unbind(-1))]
        best = scorings[0].scores.topk(min(self._kept, paths.shape[1])).indices
        queries = queries.take_along_dim(best[..., None], dim=1)
        for layer in self.fine:
            queries = layer(queries, tokens)
            scorings.append(Scoring(best, *self.fine_head(queries).unbind(-1)))
        return scorings

    def rank(self, paths: Paths, context: Context) -> Int[Tensor, "scenes paths"]:
        """Best first. Those that the coarse scorer dropped follow in its order."""
        scorings = self(paths, context)
        last = scorings[-1]
        return scorings[0].scores.scatter(1, last.paths, 1 + last.scores).argsort(descending=True)
