"""The `contact` network: contacts read both of their bodies, and their own attends to them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import silu

from mrogwm_core.dynamics.contact.features import BODY_FEATURES, TOKEN_FEATURES

_HEADS = 4


@dataclass(frozen=True)
class ContactSize:
    body_width: int = 128
    token_width: int = 48
    rounds: int = 3


class Inputs(NamedTuple):
    rows: Float[Tensor, "rows features"]
    tokens: Float[Tensor, "tokens features"]
    owners: Int[Tensor, "tokens"]
    others: Int[Tensor, "tokens"]


class _Round(nn.Module):
    spread: Tensor  # gives each head's number to all of its features, faster than broadcasting does

    def __init__(self, body_width: int, token_width: int) -> None:
        super().__init__()
        self.token = nn.Linear(token_width, token_width)
        self.own = nn.Linear(body_width, token_width, bias=False)
        self.other = nn.Linear(body_width, token_width, bias=False)
        self.logits = nn.Linear(token_width, _HEADS)
        spread = torch.eye(_HEADS).repeat_interleave(token_width // _HEADS, dim=1)
        self.register_buffer("spread", spread, persistent=False)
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
        heard = silu(heard, inplace=True)
        # A softmax with one more term, of weight 1, by which a body can heed none of its contacts.
        weights = self.logits(heard).clamp(-10, 10).exp()
        weighted = torch.cat([heard * (weights @ self.spread), weights], dim=1)
        sums = weighted.new_zeros(bodies.shape[0], weighted.shape[1]).index_add_(
            0, owners, weighted
        )
        pooled = sums[:, :-_HEADS] * (2 / (1 + sums[:, -_HEADS:]) @ self.spread)
        change = self.update(silu(self.mix(torch.cat([bodies, pooled], dim=1)), inplace=True))
        return bodies + change, tokens + heard


class ContactNetwork(nn.Module):
    def __init__(self, size: ContactSize) -> None:
        super().__init__()
        self.size = size
        self.body = nn.Linear(BODY_FEATURES, size.body_width)
        self.token = nn.Linear(TOKEN_FEATURES, size.token_width)
        self.rounds = nn.ModuleList(
            _Round(size.body_width, size.token_width) for _ in range(size.rounds)
        )
        self.head = nn.Linear(size.body_width, 8)
        nn.init.zeros_(self.head.weight)  # untrained, it predicts rest
        nn.init.zeros_(self.head.bias)

    def forward(self, inputs: Inputs) -> Float[Tensor, "rows 8"]:
        """Each row's shift and turn, and the logarithms of their expected errors."""
        bodies, tokens, owners, others = inputs
        bodies, tokens = silu(self.body(bodies)), silu(self.token(tokens))
        for exchange in self.rounds:
            bodies, tokens = exchange(bodies, tokens, owners, others)
        return self.head(bodies)
