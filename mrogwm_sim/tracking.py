"""The tracker, fed by the two noisy fixed cameras, in simulated time."""

import time

from mrogwm_core.dynamics.weights import Network
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S
from mrogwm_core.tracking.tracker import Tracker
from mrogwm_sim.capture import numbered
from mrogwm_sim.rigs import Rig
from mrogwm_sim.world import World

_TICKS_PER_FRAME = 2


class SimulatedTracking:
    def __init__(self, world: World, scene: Scene, network: Network, seed: int) -> None:
        self._world, self._ticks = world, 0
        self._rig = Rig(world, fixed=True, maniskill=False, seed=seed)
        self.tracker = Tracker(network, scene, numbered(len(world.shapes)))
        self.updates_s: list[float] = []

    def step(self) -> dict[str, Pose]:
        """Call once a control period. Returns the new poses: none, between frames."""
        tick, self._ticks = self._ticks, self._ticks + 1
        if tick % _TICKS_PER_FRAME:
            return {}
        views = self._rig.look()
        started_s = time.perf_counter()
        self.tracker.update(tick * CONTROL_PERIOD_S, views, self._world.T_base_tool())
        self.updates_s.append(time.perf_counter() - started_s)
        return self.tracker.poses
