"""The node graph, for launch files and `mrogwm ros up` alike.

Only the standard library is imported, since `ros2 launch` runs outside our environment.
"""

import importlib.util
from dataclasses import asdict, dataclass, field
from typing import Any

NODES = (
    "sim_bridge",
    "franka_driver",
    "poses",
    "scene",
    "tracker",
    "planner",
    "controller",
    "action",
)
SHUTDOWN_S = 180  # the bridge may have a video to draw


def _option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class GraphOptions:
    task: str = _option("push", "The simulator's demo goal: push, clear or arrange.")
    sim: bool = _option(True, "Start the simulated arm and cameras.")
    robot_address: str = _option("", "Start franka_driver for the arm there. Needs sim:=false.")
    dry_run: bool = _option(False, "Plan and show, but never command the arm.")
    remote_planner: bool = _option(False, "Start no planner, since another computer runs it.")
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
        optional = {
            "sim_bridge": self.sim,
            "franka_driver": bool(self.robot_address),
            "poses": not self.sim,
            "planner": not self.remote_planner,
            "tracker": self.tracker,
            "action": importlib.util.find_spec("mrogwm_msgs") is not None,
        }
        return tuple(name for name in NODES if optional.get(name, True))

    def parameters(self) -> dict[str, Any]:
        """Those of every node."""
        given = {name: value for name, value in asdict(self).items() if value != ""}
        given["pause_clock"] = self.sim and (self.pause_clock or self.model == "transformer")
        given["use_sim_time"] |= given["pause_clock"]
        if not self.dry_run:
            del given["dry_run"]  # it must not overrule a file that asks for one
        del given["namespace"], given["remote_planner"]
        return given

    def environment(self) -> dict[str, str]:
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        # A simulation must never be heard by a real arm on the network.
        local = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
        return {**one_thread, **local} if self.sim else one_thread
