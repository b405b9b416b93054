"""The trained network under ONNX Runtime: one call a step, in which Python's lock is free."""

import importlib
import inspect
import logging
import os
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float

from mrogwm_core.dynamics.contact.features import BODY_FEATURES, TOKEN_FEATURES
from mrogwm_core.dynamics.contact.network import ContactNetwork, Inputs
from mrogwm_core.resources import cache_dir
from mrogwm_core.storage import fingerprint, write_atomically

_SOURCE = np.array(Path(inspect.getfile(ContactNetwork)).read_bytes())
Forward = Callable[[Sequence[np.ndarray]], Float[np.ndarray, "rows 8"]]  # takes Inputs' fields


def frozen(network: ContactNetwork) -> Forward:
    """With the weights as they are now. New ones take some seconds to export, once."""
    key = fingerprint([_SOURCE, *(weights.numpy(force=True) for weights in network.parameters())])
    if not (file := cache_dir("onnx") / f"{key}.onnx").exists():
        write_atomically(file, _exported(network))
    session = _session(file)
    return lambda arrays: session.run(None, dict(zip(Inputs._fields, arrays, strict=True)))[0]


@lru_cache(4)
def _session(file: Path) -> Any:
    # Its official builds report to Microsoft, unless this is set before they start.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False  # no two steps are alike
    return runtime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def _exported(network: ContactNetwork) -> bytes:
    rows_of = [torch.arange(7) % 3 for _ in range(2)]
    example = Inputs(torch.zeros(3, BODY_FEATURES), torch.zeros(7, TOKEN_FEATURES), *rows_of)
    free: Any = [{0: torch.export.Dim.DYNAMIC}] * len(example)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # they are about the exporter's own insides
        program: Any = torch.onnx.export(
            network,
            (example,),
            input_names=Inputs._fields,
            dynamic_shapes=(Inputs(*free),),
            verbose=False,
        )
    return program.model_proto.SerializeToString()
