"""Training of the `contact` network, in a run that survives being killed."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from mrogwm_core.devices import torch_device, use_one_thread
from mrogwm_core.dynamics.dataset import load_dataset
from mrogwm_core.dynamics.features import SHIFT_UNIT_M, TURN_UNIT_RAD
from mrogwm_core.dynamics.network import ContactNetwork, NetworkSize
from mrogwm_core.dynamics.samples import Batch, Samples
from mrogwm_core.dynamics.weights import save_network
from mrogwm_core.errors import require
from mrogwm_core.storage import Format, prefixed, under

_CHECKPOINT = Format("mrogwm checkpoint", 1)
_CHECKPOINT_STEPS = 2000
# Finding contacts costs as much as learning from them, so each batch is kept for a few uses.
_USES, _KEPT_BATCHES = 3, 200
_FAST_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@dataclass(frozen=True)
class TrainingSettings:
    steps: int = 60_000
    batch: int = 1024
    rate: float = 3e-3
    weight_decay: float = 0.05
    seed: int = 1
    size: NetworkSize = NetworkSize()

    def __post_init__(self) -> None:
        require(
            self.steps > 0 and self.batch > 0 and self.rate > 0,
            "steps, batch and rate must be positive.",
        )
        require(self.seed >= 0, "The seed must not be negative.")


def train_network(
    data: Path, validation: Path | None, out: Path, settings: TrainingSettings, device: str
) -> dict[str, Any]:
    """Writes the weights, and returns the card that is stored with them."""
    checkpoint = out.with_suffix(".checkpoint")
    require(
        out.suffix == ".safetensors",
        f"The weights' name must end in .safetensors, and {out} does not.",
    )
    require(
        checkpoint.exists() or not out.exists(),
        f"{out} exists. Move it away, or choose another name.",
    )
    use_one_thread()
    shards = load_dataset(data)
    size: dict[str, Any] = {
        "scenes": len(shards),
        "frames": sum(len(runs.run) for runs, _ in shards),
    }
    size["decoders"] = sorted({scene.decoders for _, scene in shards})
    training = Training(settings, size, checkpoint, torch_device(device))
    held_out = Samples(load_dataset(validation)) if validation else None
    training.run(Samples(shards), held_out)
    scores = step_errors(training.network, held_out) if held_out else None
    card = {**training.recipe, "training_s": round(training.seconds), "validation": scores}
    save_network(out, training.network, card)
    return card


class Training:
    def __init__(
        self,
        settings: TrainingSettings,
        data: dict[str, Any],
        checkpoint: Path,
        device: torch.device,
    ) -> None:
        self._settings, self._checkpoint = settings, checkpoint
        self.recipe = {"data": data, "settings": asdict(settings)}
        torch.manual_seed(settings.seed)
        self.network = ContactNetwork(settings.size).to(device)
        self._optimiser = torch.optim.AdamW(
            self.network.parameters(),
            betas=(0.9, 0.99),
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self.step, self.seconds = 0, 0.0
        if checkpoint.exists():
            self._resume()

    def run(self, samples: Samples, validation: Samples | None) -> None:
        steps = self._settings.steps

        @lru_cache(2 * _KEPT_BATCHES)
        def batches(index: int) -> Batch:
            rng = np.random.default_rng([self._settings.seed, index, 1])
            return samples.batch(rng.choice(samples.starts, self._settings.batch), rng)

        with tqdm(desc="Steps", initial=self.step, total=steps, mininterval=1.0) as progress:
            while self.step < steps:
                started, losses = time.perf_counter(), []
                for _ in range(min(_CHECKPOINT_STEPS, steps - self.step)):
                    losses.append(self._learn(batches))
                    progress.update()
                self.seconds += time.perf_counter() - started
                require(
                    np.isfinite(losses).all(), "Training diverged. Start anew with a lower rate."
                )
                self._save()
                scores = step_errors(self.network, validation) if validation else {}
                progress.set_postfix(loss=np.mean(losses), **scores)

    def _learn(self, batches: Callable[[int], Batch]) -> float:
        settings = self._settings
        # Seeded by the step, so that resuming is exact.
        back = np.random.default_rng([settings.seed, self.step]).integers(_KEPT_BATCHES)
        tokens, count, truth = batches(self.step // _USES + int(back))
        with torch.autocast("cpu", torch.bfloat16, enabled=_FAST_BFLOAT16):
            outputs = self.network(tokens, len(truth), count)
        loss = _errors(outputs.float(), truth).sum() / settings.batch
        self.network.zero_grad()
        loss.backward()
        self.step += 1
        done = self.step / settings.steps
        self._optimiser.param_groups[0]["lr"] = settings.rate * min(done / 0.02, (1 - done) / 0.98)
        self._optimiser.step()
        return loss.item()

    def _save(self) -> None:
        arrays = prefixed("network", _numpy(self.network.state_dict()))
        for i, state in self._optimiser.state_dict()["state"].items():
            arrays.update(prefixed(f"optimiser/{i}", _numpy(state)))
        _CHECKPOINT.write(
            self._checkpoint, arrays, step=self.step, seconds=self.seconds, recipe=self.recipe
        )

    def _resume(self) -> None:
        arrays, header = _CHECKPOINT.read(self._checkpoint)
        require(
            header["recipe"] == self.recipe,
            f"{self._checkpoint} is from a run with other data or settings: {header['recipe']}. "
            "Repeat those to resume it, or delete it.",
        )
        self.step, self.seconds = header["step"], header["seconds"]
        self.network.load_state_dict(_tensors(under("network", arrays)))
        saved = self._optimiser.state_dict()
        for i in saved["param_groups"][0]["params"]:
            saved["state"][i] = _tensors(under(f"optimiser/{i}", arrays))
        self._optimiser.load_state_dict(saved)


@torch.no_grad()
def step_errors(network: ContactNetwork, samples: Samples) -> dict[str, float]:
    """Mean errors after one step, over active objects."""
    tokens, count, truth = samples.batch(samples.starts[:: len(samples.starts) // 10_000 + 1])
    shift, turn = _errors(network(tokens, len(truth), count), truth).mean(dim=0).tolist()
    return {"shift_mm": 1000 * SHIFT_UNIT_M * shift, "turn_deg": math.degrees(TURN_UNIT_RAD * turn)}


def _errors(outputs: Tensor, truth: np.ndarray) -> Tensor:
    # Unsquared, so that a rare tumble does not blur the common slide.
    return torch.linalg.vector_norm((outputs - outputs.new_tensor(truth)).view(-1, 2, 3), dim=2)


def _numpy(tensors: dict[str, Any]) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
