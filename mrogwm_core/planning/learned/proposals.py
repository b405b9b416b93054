"""The learned proposals, as the planner calls on them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mrogwm_core.diffusion.proposer import Proposer
from mrogwm_core.errors import require
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.keypoints import Keypoints
from mrogwm_core.planning.learned.context import SIZE, describe
from mrogwm_core.planning.learned.frame import PushFrame
from mrogwm_core.planning.outlook import Outlook
from mrogwm_core.resources import shipped

_EACH = 2  # paths per anchor


class DiffusionProposals:
    def __init__(self, weights: Path | str = "") -> None:
        """Without a path, the shipped weights."""
        path = (
            Path(weights).expanduser() if weights else shipped("models") / "proposals.safetensors"
        )
        self.proposer = Proposer.load(path)
        fits = replace(self.proposer.size, fine_layers=SIZE.fine_layers) == SIZE
        require(fits, f"{path} was not made by `mrogwm train proposals`.")

    def __call__(
        self, outlook: Outlook, errand: Errand, count: int, rng: np.random.Generator
    ) -> Keypoints:
        """The selector's best, and at most `count`."""
        frame = PushFrame(errand, outlook.p_base_join)
        paths = self.proposer(describe(outlook, errand, frame), _EACH, int(rng.integers(2**31)))
        return frame.to_base(paths[0, :count].double().numpy())
