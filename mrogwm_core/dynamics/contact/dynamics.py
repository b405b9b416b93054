"""The `contact` network at work: rolled out step by step, or taught."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from mrogwm_core.dynamics.contact import features
from mrogwm_core.dynamics.contact.frozen import frozen
from mrogwm_core.dynamics.contact.network import ContactNetwork, Inputs
from mrogwm_core.dynamics.contact.spoiling import spoil
from mrogwm_core.dynamics.contacts import make_scratch
from mrogwm_core.dynamics.states import Parts, States, Traces, Windows
from mrogwm_core.timing import HISTORY

if TYPE_CHECKING:
    from mrogwm_core.dynamics.contact.cuda import DeviceRollouts

_BATCH = 512  # more states at once only overflow the cache
# Of a lesson's states, the shares whose last 1, 2, ... poses are the network's own predictions.
_SELF_FED = (0.5, 0.2, 0.1)
_TEMPERING = 0.5
_ERROR_FLOOR = 0.03  # in the outputs' units
_FAST_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Lesson(NamedTuple):
    inputs: Inputs
    truth: Float[Tensor, "rows 6"]


class ContactDynamics:
    def __init__(self, network: ContactNetwork, parts: Parts, learning: bool) -> None:
        self._network, self._bodies = network, parts.bodies
        self._device = network.head.weight.device
        live = learning or self._device.type == "cuda"
        self._forward = self._live if live else frozen(network)

    @cached_property
    def _on_gpu(self) -> "DeviceRollouts":
        from mrogwm_core.dynamics.contact.cuda import DeviceRollouts  # slow to import

        return DeviceRollouts(self._network, self._bodies)

    def advance(self, states: States) -> Traces:
        if self._device.type == "cuda":
            return self._on_gpu.advance(states)
        count, times, objects = states.T_base_objects.shape[:3]
        squeezes_m = np.empty((count, times - HISTORY))
        errors = np.zeros((times - HISTORY, count, objects, 2), np.float32)
        scratch, tokens = _work_space(min(count, _BATCH), objects)
        for start in range(0, count, _BATCH):
            batch = states.take(part := slice(start, start + _BATCH))
            for step in range(times - HISTORY):
                self._step(batch, HISTORY - 1 + step, scratch, tokens, errors[step, part])
                squeezes_m[part, step] = tokens.squeezes_m[: len(batch.body_of)]
        return Traces(squeezes_m, errors.cumsum(axis=0).swapaxes(0, 1))

    def _step(
        self,
        states: States,
        now: int,
        scratch: features.Scratch,
        tokens: features.Tokens,
        errors: Float[np.ndarray, "states objects 2"],
    ) -> None:
        states.T_base_objects[:, now + 1] = states.T_base_objects[:, now]
        rows, count = features.tokenise(self._bodies, states, now, scratch, tokens)
        if rows:
            outputs = self._forward(_used(tokens, rows, count))
            features.apply_outputs(self._bodies, states, now + 1, tokens, outputs, errors)

    @torch.inference_mode()
    def _live(self, arrays: Sequence[np.ndarray]) -> Float[np.ndarray, "rows 8"]:
        return self._network(self._inputs(arrays)).cpu().numpy()

    def _inputs(self, arrays: Sequence[np.ndarray]) -> Inputs:
        return Inputs(*(torch.from_numpy(array).to(self._device) for array in arrays))

    def lesson(self, windows: Windows, count: int, rng: np.random.Generator) -> Lesson:
        """Histories that are off, with true futures, teach the way back."""
        now = HISTORY + len(_SELF_FED)  # one more than the histories need, to lag into
        states, objects = (drawn := windows(count, now, 1, rng)), drawn.body_of.shape[1]
        spoil(self._bodies, states, rng)
        scratch, tokens = _work_space(count, objects)
        unused = np.empty((count, objects, 2), np.float32)
        for back, share in reversed(list(enumerate(_SELF_FED, start=1))):
            self._step(states.take(slice(int(share * count))), now - back, scratch, tokens, unused)
        rows, contacts = features.tokenise(self._bodies, states, now, scratch, tokens)
        truth = np.empty((rows, 6), np.float32)
        features.true_outputs(self._bodies, states, now, tokens, truth)
        inputs = _padded(self._inputs(_used(tokens, rows, contacts)))
        return Lesson(inputs, inputs.rows.new_tensor(truth))

    def loss(self, lesson: Lesson) -> Tensor:
        """Unsquared, and less for steps that the network knows to be a toss-up.

        So a rare tumble does not blur the common slide.
        """
        mixed = _FAST_BFLOAT16 or self._device.type == "cuda"
        with torch.autocast(self._device.type, torch.bfloat16, enabled=mixed):
            outputs = self._network(lesson.inputs)[: len(lesson.truth)]
        motions, log_errors = outputs.float().split([6, 2], dim=1)
        errors = torch.linalg.vector_norm((motions - lesson.truth).view(-1, 2, 3), dim=2)
        expected = log_errors.exp() + _ERROR_FLOOR
        fit = errors * expected.detach() ** -_TEMPERING
        # Least where the expected error is the mean of the true ones.
        doubt = (errors.detach() + _ERROR_FLOOR) / expected + expected.log()
        return (fit + 0.1 * doubt).sum()


def _used(tokens: features.Tokens, rows: int, count: int) -> list[np.ndarray]:
    return [tokens.rows[:rows], *(a[:count] for a in (tokens.tokens, tokens.owners, tokens.others))]


def _work_space(states: int, objects: int) -> tuple[features.Scratch, features.Tokens]:
    most = features.most_needed(states, objects)
    return make_scratch(objects), features.make_tokens(states, *most)


def _padded(inputs: Inputs) -> Inputs:
    """To a few sizes, since oneDNN compiles its bfloat16 products anew for each size."""
    rows, tokens = len(inputs.rows), len(inputs.tokens)
    more_rows, more_tokens = 64 - rows % 64, 256 - tokens % 256
    return Inputs(
        pad(inputs.rows, (0, 0, 0, more_rows)),
        pad(inputs.tokens, (0, 0, 0, more_tokens)),
        *(pad(row_of, (0, more_tokens), value=rows) for row_of in (inputs.owners, inputs.others)),
    )
