"""Point Transformer V2's attention and pooling, in the residual blocks of DiT."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import layer_norm, relu, scaled_dot_product_attention

from mrogwm_core.dynamics.transformer.copies import Neighbours, Stage
from mrogwm_core.dynamics.transformer.size import GROUP

Features = Float[Tensor, "times points width"]


class Modulation(nn.Module):
    """DiT's adaptive layer norm. Its condition is constant here, so it is learnt directly."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale, self.shift = (nn.Parameter(torch.zeros(width)) for _ in range(2))

    def forward(self, x: Features) -> Features:
        return layer_norm(x, x.shape[-1:], 1 + self.scale, self.shift, eps=1e-6)


class Residual(nn.Module):
    """x + gate ⊙ F(modulated x), which starts as the identity."""

    def __init__(self, width: int, layer: nn.Module) -> None:
        super().__init__()
        self.modulation, self.layer = Modulation(width), layer
        self.gate = nn.Parameter(torch.zeros(width))

    def forward(self, x: Features, *context: Neighbours) -> Features:
        return x + self.gate * self.layer(self.modulation(x), *context)


class VectorAttention(nn.Module):
    """Σⱼ softmaxⱼ(MLP(kⱼ − qᵢ + δᵢⱼ)) (vⱼ + δᵢⱼ) per group of channels, with δᵢⱼ = MLP(xⱼ − xᵢ)."""

    def __init__(self, width: int, unit_m: float) -> None:
        super().__init__()
        self._unit_m, groups = unit_m, width // GROUP
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.position = nn.Sequential(nn.Linear(3, width), nn.ReLU(True), nn.Linear(width, width))
        self.relation, self.weigh = nn.Linear(width, groups), nn.Linear(groups, groups, bias=False)

    def forward(self, x: Features, near: Neighbours) -> Features:
        def of_neighbours(own: Tensor) -> Tensor:
            return (
                own.flatten(0, 1)
                .index_select(0, near.points.flatten())
                .view(*near.points.shape, -1)
            )

        q, k, v = self.qkv(x).chunk(3, dim=2)
        offsets = near.offsets_m / self._unit_m
        # Far neighbours must not swamp near ones, as they would without a batch norm.
        delta = self.position(offsets * (1 + (offsets**2).sum(dim=3, keepdim=True) / 9).rsqrt())
        # The MLP's first layer is linear, so keys and queries pass through it once per point.
        relations = of_neighbours(self.relation(relu(k))) - self.relation(relu(q))[:, :, None]
        logits = self.weigh(relu(relations + self.relation(delta)))
        weights = logits.masked_fill(near.missing[..., None], -torch.inf).softmax(dim=2)
        values = (of_neighbours(v) + delta).unflatten(3, (GROUP, -1))
        return self.out((weights[:, :, :, None] * values).sum(dim=2).flatten(2))


class TemporalAttention(nn.Module):
    """Links each point to itself at earlier times."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self._heads = max(h for h in range(1, width // 16 + 2) if width % h == 0 and width >= 8 * h)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Features) -> Features:
        q, k, v = self.qkv(x).unflatten(2, (3, self._heads, -1)).permute(2, 1, 3, 0, 4)
        heard = scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(heard.permute(2, 0, 1, 3).flatten(2))


class Block(nn.Module):
    def __init__(self, width: int, unit_m: float, across_time: bool) -> None:
        super().__init__()
        self.spatial = Residual(width, VectorAttention(width, unit_m))
        self.across_time = Residual(width, VectorAttention(width, unit_m)) if across_time else None
        self.temporal = Residual(width, TemporalAttention(width))
        layers = nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
        self.mlp = Residual(width, nn.Sequential(*layers))

    def forward(self, x: Features, stage: Stage) -> Features:
        x = self.spatial(x, stage.spatial)
        if self.across_time:
            x = self.across_time(x, stage.across_time)
        return self.mlp(self.temporal(x))


def pool(x: Features, cell_of: Int[Tensor, "points"], cells: int) -> Features:
    """Each cell's maximum of features that are not negative."""
    rows = x.transpose(0, 1).flatten(1)
    index = cell_of[:, None].expand_as(rows)
    pooled = rows.new_zeros(cells, rows.shape[1]).scatter_reduce(0, index, rows, "amax")
    return pooled.view(cells, len(x), -1).transpose(0, 1).contiguous()


def time_embedding(times: int, width: int) -> Float[Tensor, "times 1 width"]:
    angles = torch.arange(times)[:, None, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    return torch.cat([angles.sin(), angles.cos()], dim=2)
