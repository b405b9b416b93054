"""Commands that run the closed loop."""

import socket
from pathlib import Path

from tyro.conf import Positional

from mrogwm_cli.options import Objects, ParamsFile, Seed, Task, simulated_loop
from mrogwm_core.errors import require


def demo(
    task: Task = "push",
    seed: Seed = 0,
    objects: Objects = None,
    video: Path | None = None,
    record: Path | None = None,
    model: str | None = None,
    params_file: ParamsFile = None,
) -> int:
    """Scan unseen objects and push them to their goals, in simulation and without ROS.

    Example: mrogwm demo --task arrange --video out/demo.mp4

    Args:
        video: Write an .mp4 or a .gif here.
        record: Write the episode here, for `mrogwm view`.
        model: Weights, by name or path, in place of those that the settings name.
    """
    from mrogwm_sim.demo import run_demo

    loop = simulated_loop(params_file, {"model": model})
    return 0 if run_demo(task, seed, objects, loop, video, record) else 1


def view(
    file: Positional[Path | None] = None,
    seed: Seed = 0,
    objects: Objects = None,
    params_file: ParamsFile = None,
    host: str = "127.0.0.1",
    port: int = 8080,
) -> None:
    """See the Gaussians, the candidate paths and the predicted motion in a browser.

    Example: mrogwm view out/episode.safetensors

    Args:
        file: A scene, or an episode from `mrogwm demo --record`. Without one, a live simulation,
            in which dragging the marker sets the goal.
        host: The address to listen on. Whoever reaches it sees all, with no password.
        port: Or the next that is free.
    """
    from mrogwm_sim.demo import scanned_demo
    from mrogwm_sim.viewer.sessions import view_file, view_live

    require(1024 <= port <= 65000, "--port must be 1024 to 65000.")
    socket.create_server((host, 0)).close()  # viser would wait for ever at a wrong address
    if file:
        view_file(file, host, port)
    else:
        loop = simulated_loop(params_file, {})
        view_live(loop, *scanned_demo("push", seed, objects, loop), host, port)


def ros_up(
    task: Task = "push",
    seed: Seed = 0,
    sim: bool = True,
    robot_address: str = "",
    dry_run: bool = False,
    remote_planner: bool = False,
    tracker: bool = False,
    params_file: Path | None = None,
    exit_when_done: bool = False,
    model: str = "",
    device: str = "",
    namespace: str = "mrogwm",
    video: Path | None = None,
    use_sim_time: bool = False,
    pause_clock: bool = False,
) -> int:
    """Start the ROS graph of the launch file, without the `ros2` command.

    Example: mrogwm ros up --no-sim --params-file my_lab.yaml --dry-run

    Args:
        sim: Start the simulated arm and cameras.
        robot_address: Start franka_driver for the arm there. Needs --no-sim.
        dry_run: Plan and show, but never command the arm.
        remote_planner: Start no planner, since another computer runs it.
        tracker: Track the objects from the cameras, with no outside poses.
        params_file: YAML like config/default.yaml.
        exit_when_done: End with the first goal, with status 0 only if it was reached.
        model: Weights, in place of those that the settings name.
        device: auto, cpu or cuda, in place of the one that the settings name.
        namespace: Of every node and topic.
        video: Write an .mp4 of the simulation here.
        use_sim_time: Follow /clock.
        pause_clock: Stop simulated time while planning. `--model transformer` does.
    """
    from mrogwm_ros.graph import GraphOptions
    from mrogwm_ros.supervisor import run_graph

    files = {"params_file": str(params_file or ""), "video": str(video or "")}
    return run_graph(
        GraphOptions(
            task=task,
            sim=sim,
            robot_address=robot_address,
            dry_run=dry_run,
            remote_planner=remote_planner,
            tracker=tracker,
            seed=seed,
            model=model,
            device=device,
            namespace=namespace,
            use_sim_time=use_sim_time,
            pause_clock=pause_clock,
            exit_when_done=exit_when_done,
            **files,
        )
    )
