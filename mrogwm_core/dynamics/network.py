"""The `contact` network: contacts read both of their bodies, and are summed into their own."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import silu

from mrogwm_core.dynamics.features import BODY_FEATURES, TOKEN_FEATURES, Tokens


@dataclass(frozen=True)
class NetworkSize:
    body_width: int = 128
    token_width: int = 48
    rounds: int = 3


class _Round(nn.Module):
    def __init__(self, body_width: int, token_width: int) -> None:
        super().__init__()
        self.token = nn.Linear(token_width, token_width)
        self.own = nn.Linear(body_width, token_width, bias=False)
        self.other = nn.Linear(body_width, token_width, bias=False)
        self.mix = nn.Linear(body_width + token_width, body_width)
        self.update = nn.Linear(body_width, body_width)

    def forward(
        self,
        bodies: Float[Tensor, "rows body_width"],
        tokens: Float[Tensor, "tokens token_width"],
        owners: Int[Tensor, "tokens"],
        others: Int[Tensor, "tokens"],
    ) -> tuple[Tensor, Tensor]:
        heard = self.token(tokens)
        heard += self.own(bodies).index_select(0, owners)
        heard += self.other(bodies).index_select(0, others)
        heard = silu(heard)
        pooled = heard.new_zeros(len(bodies), heard.shape[1]).index_add_(
            0, owners, heard, alpha=0.5
        )
        return bodies + self.update(
            silu(self.mix(torch.cat([bodies, pooled], dim=1)))
        ), tokens + heard


class ContactNetwork(nn.Module):
    def __init__(self, size: NetworkSize) -> None:
        super().__init__()
        self.size = size
        self.body = nn.Linear(BODY_FEATURES, size.body_width)
        self.token = nn.Linear(TOKEN_FEATURES, size.token_width)
        self.rounds = nn.ModuleList(
            _Round(size.body_width, size.token_width) for _ in range(size.rounds)
        )
        self.head = nn.Linear(size.body_width, 6)
        nn.init.zeros_(self.head.weight)  # untrained, it predicts rest
        nn.init.zeros_(self.head.bias)

    def forward(self, batch: Tokens, rows: int, count: int) -> Float[Tensor, "rows 6"]:
        """Each row's shift and turn, from the first `rows` rows and `count` tokens."""
        device = self.head.weight.device
        bodies, tokens, owners, others = (
            torch.from_numpy(array).to(device)
            for array in (
                batch.rows[:rows],
                batch.tokens[:count],
                batch.owners[:count],
                batch.others[:count],
            )
        )
        bodies, tokens = silu(self.body(bodies)), silu(self.token(tokens))
        for exchange in self.rounds:
            bodies, tokens = exchange(bodies, tokens, owners, others)
        return self.head(bodies)
