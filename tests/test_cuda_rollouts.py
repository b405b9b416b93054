"""Without a GPU, the same checks run in a process under Numba's CUDA simulator."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from mrogwm_core.dynamics.contact import cuda
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.weights import load_network

from solids import resting_history

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
HAS_GPU = torch.cuda.is_available()


@pytest.mark.skipif(SIMULATED or HAS_GPU, reason="the kernels' test runs in this process")
def test_under_the_simulator():
    command = [sys.executable, "-m", "pytest", "-q", __file__]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, capture_output=True, text=True
    )
    assert "2 passed" in done.stdout, done.stdout


@pytest.mark.skipif(not (SIMULATED or HAS_GPU), reason="it ran under the simulator instead")
@pytest.mark.parametrize("room", [0.2, 40.0])
def test_the_kernels_give_the_cpus_rollouts(monkeypatch, network, row_of_boxes, room):
    """With too little room at first, and with plenty."""
    on_cpu, history = WorldModel(network, row_of_boxes), resting_history(row_of_boxes)
    model = WorldModel(load_network("contact", "cpu" if SIMULATED else "cuda"), row_of_boxes)
    if SIMULATED:
        monkeypatch.setattr(cuda, "for_kernels", lambda ts: type(ts)(*(t.numpy() for t in ts)))
        monkeypatch.setattr(cuda, "_BLOCKS", 3)
        monkeypatch.setattr(cuda, "_ROW_THREADS", 1)
    monkeypatch.setattr(cuda, "_BATCH", 12)
    model._dynamics = cuda.DeviceRollouts(model._network, model.bodies)
    model._dynamics._room[:] = room
    rng = np.random.default_rng(0)
    starts = rng.uniform((0.45, -0.05, 0.005), (0.46, 0.05, 0.02), (16, 1, 3))
    tips = starts + np.arange(5)[:, None] * (0.01, 0, 0)
    ours, truth = model.rollout(history, tips), on_cpu.rollout(history, tips)
    assert (truth.T_base_objects[:, -1, 1, 0, 3] > history[0, 1, 0, 3] + 0.005).any()
    for got, expected in zip(ours[2:], truth[2:], strict=True):
        np.testing.assert_allclose(got, expected, atol=2e-4)
