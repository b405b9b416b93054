"""One narrated episode."""

from pathlib import Path

from mrogwm_core.control.controller import Status
from mrogwm_core.devices import use_one_thread
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.planning.planner import Plan
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import scan
from mrogwm_sim.closed_loop import run_episode
from mrogwm_sim.objects import mesh_files
from mrogwm_sim.table import CONTROL_HZ
from mrogwm_sim.video import Recorder
from mrogwm_sim.world import World


def run_demo(seed: int, objects: Path | None, model: str, video: Path | None) -> bool:
    """True if the object came to rest at its goal."""
    use_one_thread()
    network, recorder = load_network(model), Recorder(video) if video else None
    print("Laying out the objects. A first run also builds hulls and compiles, for about a minute.")
    episode = Benchmark(tuple(mesh_files("test", objects)), seed).demo()
    shapes = episode.layout.shapes
    print(f"Scanning {', '.join(shape.name for shape in shapes)}.")
    scene = scan(shapes, episode.layout.T_base_objects)
    print(
        "Pushing {} to ({:.3f}, {:.3f}).".format(
            shapes[episode.goal_index].name, *episode.goal.xy_base
        )
    )

    def watch(tick: int, world: World, status: Status, plan: Plan) -> None:
        if recorder:
            recorder.add(world, status.goal, plan.path.p_base_tips)
        if tick % CONTROL_HZ == 0:
            print(f"{tick // CONTROL_HZ:3} s  {status}")

    outcome = run_episode(episode, scene, network, PlannerSettings(), watch)
    print(
        f"Succeeded: the goal was reached after {outcome.time_s:.1f} s."
        if outcome.settled
        else f"Failed: {outcome.reason}."
    )
    if recorder and recorder.write():
        print(f"The video is at {recorder.file}.")
    return outcome.settled
