"""The node graph, for launch files and `mrogwm ros up` alike.

Only the standard library is imported, since `ros2 launch` runs outside our environment.
"""

from dataclasses import asdict, dataclass, field
from typing import Any

NODES = ("sim_bridge", "scene", "tracker", "planner", "controller")
SHUTDOWN_S = 180  # the bridge may have a video to draw


def _option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class GraphOptions:
    task: str = _option("push", "The simulator's demo goal: push, clear or arrange.")
    sim: bool = _option(True, "Start the simulated arm and cameras.")
    tracker: bool = _option(False, "Track the objects from the cameras, with no outside poses.")
    seed: int = _option(0, "Picks the simulated objects and goal, and seeds the planner.")
    model: str = _option("", "Weights, by name or path, in place of those that the settings name.")
    device: str = _option("", "auto, cpu or cuda, in place of the one that the settings name.")
    params_file: str = _option("", "YAML settings; config/default.yaml lists them.")
    namespace: str = _option("mrogwm", "Of every node and topic.")
    use_sim_time: bool = _option(False, "Follow /clock, which the simulator then publishes.")
    pause_clock: bool = _option(False, "Stop simulated time while planning, as the paper does.")
    video: str = _option("", "Write an .mp4 of the simulation here, on exit.")
    exit_when_done: bool = _option(False, "End with the first goal, in error unless it is reached.")

    def nodes(self) -> tuple[str, ...]:
        optional = {"sim_bridge": self.sim, "tracker": self.tracker}
        return tuple(name for name in NODES if optional.get(name, True))

    def parameters(self) -> dict[str, Any]:
        """Those of every node."""
        given = {name: value for name, value in asdict(self).items() if value != ""}
        given["pause_clock"] = self.sim and (self.pause_clock or self.model == "transformer")
        given["use_sim_time"] |= given["pause_clock"]
        return {name: value for name, value in given.items() if name not in ("sim", "namespace")}

    def environment(self) -> dict[str, str]:
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        # A simulation must never be heard by a real arm on the network.
        local = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
        return {**one_thread, **local} if self.sim else one_thread
