"""The paper's network: stages of pooling and attention, down to one token per body and time."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import relu

from mrogwm_core.dynamics.transformer.clouds import SCALARS, VECTORS
from mrogwm_core.dynamics.transformer.copies import FIRST_OBJECT, Copies
from mrogwm_core.dynamics.transformer.layers import Block, Modulation, pool, time_embedding
from mrogwm_core.dynamics.transformer.size import TransformerSize
from mrogwm_core.scene.settings import MAX_OBJECTS
from mrogwm_core.timing import HISTORY

_COARSEST_UNIT_M = 0.03


class Transformer(nn.Module):
    shift_unit_m: Tensor  # the training set's mean shift in a step
    turn_units: Float[Tensor, "3 3"]  # and its spreads of ΔR − I
    decoders: Sequence[str] = ()  # whose latents it has learnt to read

    def __init__(self, size: TransformerSize) -> None:
        super().__init__()
        self.size, widths = size, size.widths
        self.embed = nn.Linear(4 + 3 * VECTORS[size.points] + SCALARS[size.points], widths[0])
        self.identity = nn.Embedding(FIRST_OBJECT + MAX_OBJECTS, widths[0])
        self.future = nn.Embedding(2, widths[0])
        self.pools = nn.ModuleList(
            nn.Linear(before, width, bias=False)
            for before, width in zip((widths[0], *widths), widths, strict=False)
        )
        self.stages = nn.ModuleList(
            nn.ModuleList(
                Block(width, min(cell_m / 2, _COARSEST_UNIT_M), size.across_time != "none")
                for _ in range(size.blocks)
            )
            for cell_m, width in zip(size.cells_m, widths, strict=True)
        )
        self.final, self.head = Modulation(widths[-1]), nn.Linear(widths[-1], 12)
        self.register_buffer("shift_unit_m", torch.tensor(0.002))
        self.register_buffer("turn_units", torch.full((3, 3), 0.05))
        for module in self.modules():
            if isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            elif isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
        nn.init.zeros_(self.head.weight)  # untrained, it predicts rest

    def forward(self, copies: Copies) -> Float[Tensor, "future bodies 12"]:
        """Each step's shift and ΔR − I, in their units."""
        times = len(copies.features)
        is_future = (torch.arange(times) >= HISTORY).to(copies.identities)
        x = self.embed(copies.features) + self.identity(copies.identities)
        x = x + self.future(is_future)[:, None]
        for before, blocks, stage in zip(self.pools, self.stages, copies.stages, strict=True):
            x = pool(relu(before(x)), stage.cell_of, stage.p_base.shape[1])
            x = x + time_embedding(times, x.shape[2]).to(x.device)
            for block in blocks.children():
                x = block(x, stage)
        return self.head(self.final(x[HISTORY:]))
