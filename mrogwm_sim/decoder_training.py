"""Training of the shared splat decoders, across scenes of training objects."""

import time
from pathlib import Path
from typing import Any

from tqdm import trange

from mrogwm_core.devices import use_one_thread
from mrogwm_core.errors import InputError
from mrogwm_core.scene.decoders import ShapeDecoders
from mrogwm_core.scene.reconstruction import Reconstruction
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import Conditions, capture, numbered
from mrogwm_sim.world import TOOL

_CONDITIONS: tuple[Conditions, ...] = ("nominal", "noisy", "nominal", "field")


def train_decoders(benchmark: Benchmark, rounds: int, out: Path) -> dict[str, Any]:
    """In a round, four scenes take turns at the decoders, for a whole fast fit each."""
    use_one_thread()
    decoders, started_s = ShapeDecoders(), time.perf_counter()
    for turn in trange(rounds, desc="Rounds"):
        fits = []
        for index, conditions in enumerate(_CONDITIONS, start=turn * len(_CONDITIONS)):
            try:
                layout = benchmark.layout(index)
            except InputError:  # these objects do not fit together
                continue
            views = capture(layout.shapes, layout.T_base_objects, conditions)
            labels = numbered(len(layout.shapes))
            fits.append(Reconstruction(views, labels, TOOL, SceneSettings()).start(decoders))
        while fits:
            fits = [fit for fit in fits if fit.step()]
    card = {
        "rounds": rounds,
        "seed": benchmark.seed,
        "training_s": round(time.perf_counter() - started_s),
    }
    decoders.save(out, card)
    return card
