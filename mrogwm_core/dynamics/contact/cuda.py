"""Rollouts that stay on a GPU from first step to last. Each thread runs the CPU's code on a state.

The host never learns a step's numbers of rows and tokens, so the network runs on all that there is
room for. If that proves too little, the rollout is repeated with more.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from jaxtyping import Float, Int
from numba import cuda
from torch import Tensor

from mrogwm_core.dynamics.bodies import Bodies
from mrogwm_core.dynamics.contact import features
from mrogwm_core.dynamics.contact.network import ContactNetwork, Inputs
from mrogwm_core.dynamics.contacts import Scratch, find_step_contacts, make_scratch
from mrogwm_core.dynamics.states import States, Traces
from mrogwm_core.timing import HISTORY

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])
_BATCH = 16_384  # each state's scratch takes 0.1 MB
_SPARE_ROWS = 256  # unused tokens are shared among them, or all would queue to add to one
_BLOCKS = 2048  # threads go their own ways, so they share a block only when there are more
_ROW_THREADS = 32


class Results(NamedTuple):
    used: Int[np.ndarray, "steps 2"]  # rows and tokens
    squeezes_m: Float[np.ndarray, "states steps"]
    errors: Float[np.ndarray, "states steps objects 2"]
    outputs: Float[np.ndarray, "rows 8"]  # of the present step


@cuda.jit(cache=True)
def _tokenise(
    bodies: Bodies, states: States, step: int, s: Scratch, out: features.Tokens, results: Results
) -> None:
    n, now = cuda.grid(1), HISTORY - 1 + step
    if n >= len(states.body_of):
        return
    scratch = Scratch(s[0][n], s[1][n], s[2][n], s[3][n], s[4][n], s[5][n], s[6][n], s[7][n])
    contacts, results.squeezes_m[n, step] = find_step_contacts(bodies, states, n, now, scratch)
    rows, tokens = features.needed(scratch, contacts)
    if rows:
        row = cuda.atomic.add(results.used, (step, 0), rows)
        token = cuda.atomic.add(results.used, (step, 1), tokens)
        if row + rows <= len(out.rows) - _SPARE_ROWS and token + tokens <= len(out.tokens):
            features.describe(bodies, states, n, now, scratch, contacts, out, (row, token))


@cuda.jit(cache=True)
def _apply(
    bodies: Bodies, states: States, step: int, tokens: features.Tokens, results: Results
) -> None:
    row = cuda.grid(1)
    if row < min(results.used[step, 0], len(tokens.rows)):
        output, errors = results.outputs[row], results.errors[:, step]
        features.apply_output(bodies, states, HISTORY + step, tokens, row, output, errors)


def for_kernels(tensors: Arrays) -> Arrays:
    """Views, which need no waiting since Numba and PyTorch use the same stream."""
    return type(tensors)(*(cuda.as_cuda_array(tensor, sync=False) for tensor in tensors))


class DeviceRollouts:
    def __init__(self, network: ContactNetwork, bodies: Bodies) -> None:
        self._network, self._device = network, network.head.weight.device
        self._bodies = for_kernels(self._sent(bodies))
        self._room = np.array([2.0, 6.0])  # rows and tokens a state

    def advance(self, states: States) -> Traces:
        batches = [
            self._advance(states.take(slice(start, start + _BATCH)))
            for start in range(0, len(states.body_of), _BATCH)
        ]
        return Traces(*(torch.cat(parts).cpu().numpy() for parts in zip(*batches, strict=True)))

    def _advance(self, states: States) -> tuple[Tensor, Tensor]:
        count, sent = len(states.body_of), self._sent(states)
        while True:
            room = (self._room * count).astype(int) + 1
            results = self._try(sent, *room.tolist())
            used = results.used.cpu().numpy().max(axis=0, initial=0)
            self._room = np.maximum(1.3 * used / count, 0.98 * self._room)
            if (used <= room).all():
                torch.from_numpy(states.T_base_objects).copy_(sent.T_base_objects)
                return results.squeezes_m, results.errors.cumsum(dim=1)

    @torch.no_grad()
    def _try(self, states: Any, rows: int, tokens: int) -> Any:
        poses = states.T_base_objects
        (count, times, objects), rows = poses.shape[:3], rows + _SPARE_ROWS
        one = self._sent(make_scratch(objects))
        scratch = Scratch(*(part.expand(count, *part.shape).contiguous() for part in one))
        lengths = rows, rows, rows, tokens, tokens, tokens, 0
        empty = zip(self._sent(features.make_tokens(0, 0, 0)), lengths, strict=True)
        out: Any = features.Tokens(*(a.new_zeros(length, *a.shape[1:]) for a, length in empty))
        steps, unused = (
            times - HISTORY,
            rows - 1 - torch.arange(tokens).to(out.owners) % _SPARE_ROWS,
        )
        results: Any = Results(
            out.owners.new_zeros(steps, 2),
            out.frames.new_zeros(count, steps),
            poses.new_zeros(count, steps, objects, 2),
            poses.new_zeros(rows, 8),
        )
        k_states, k_scratch, k_out, k_results = map(for_kernels, (states, scratch, out, results))
        threads = -(-count // _BLOCKS)
        # Numba warns of small grids, so these have idle threads to spare.
        search = _tokenise[_BLOCKS, threads]
        apply = _apply[max(rows // _ROW_THREADS + 1, 128), _ROW_THREADS]
        for step in range(steps):
            poses[:, HISTORY + step] = poses[:, HISTORY - 1 + step]
            out.owners.copy_(unused)
            search(self._bodies, k_states, step, k_scratch, k_out, k_results)
            results.outputs.copy_(
                self._network(Inputs(out.rows, out.tokens, out.owners, out.others))
            )
            apply(self._bodies, k_states, step, k_out, k_results)
        return results

    def _sent(self, arrays: tuple[Any, ...]) -> Any:
        return type(arrays)(*(torch.from_numpy(array).to(self._device) for array in arrays))
