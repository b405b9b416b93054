"""Adam, through PyTorch's function: its class takes as long as a fit to import the compiler."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Descent:
    def __init__(self, parameters: Sequence[Tensor], top_rate: float) -> None:
        self._parameters, self._top_rate = list(parameters), top_rate
        self._means, self._squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        self._counts = [p.new_zeros(()) for p in parameters]

    @torch.no_grad()
    def step(self, share_of_rate: float) -> None:
        """Uses up the gradients."""
        gradients: Any = [parameter.grad for parameter in self._parameters]
        adam(
            self._parameters,
            gradients,
            self._means,
            self._squares,
            [],
            self._counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._top_rate * share_of_rate,
            weight_decay=0.0,
            eps=1e-12,
            maximize=False,
        )
        for parameter in self._parameters:
            parameter.grad = None
