"""The graph with sim:=false, in the stand-in lab."""

import json
import tempfile
import time
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

from mrogwm_sim.objects import mesh_files

from stand_in.faults import FAULTS, LAST_FAULTS, Fault, stand_in_planner, try_fault
from stand_in.session import HERE, open_lab

_LOG = Path(tempfile.gettempdir(), "stand_in_lab.log")


def push(
    command: Literal["pose", "joint_trajectory"] = "pose",
    tracker: bool = False,
    episodes: int = 20,
    soak_minutes: float = 0.0,
    pool: str = "test",
    seed: int = 0,
) -> None:
    """Print a line for each push. A soak has 720p cameras at 30 Hz, and goes on for that long."""
    with (
        tempfile.TemporaryDirectory() as folder,
        open_lab(mesh_files(pool), _LOG, 1000 * seed, tracker, soak_minutes > 0) as session,
    ):
        lines = (HERE / "lab.yaml").read_text().replace("command: pose", f"command: {command}")
        if command == "joint_trajectory":  # soft joints: two objects push the tip back by 2.4 cm
            lines += "    control: {max_tracking_error_m: 0.04}\n"
        kept = [line for line in lines.splitlines() if not (tracker and "vrpn" in line)]
        (settings := Path(folder, "lab.yaml")).write_text("\n".join(kept))
        session.start_graph(settings, *["--tracker"] * tracker)
        session.wait_until_ready()
        outcomes, until_s = [], time.monotonic() + 60 * soak_minutes
        for episode in count(1000 * seed):
            session.lay_out(episode)
            outcomes.append(session.push(episode, tracker))
            memory = {
                n.cmdline()[3]: n.memory_full_info().uss >> 20 for n in session.graph.children()
            }
            print(json.dumps(outcomes[-1] | {"memory_mb": memory}), flush=True)
            if len(outcomes) >= episodes and time.monotonic() > until_s:
                break
    times_s = [outcome["time_s"] for outcome in outcomes if outcome["success"]]
    print(
        f"{len(times_s)} of {len(outcomes)} succeeded, in {np.mean(times_s):.1f} s on average, and "
        f"{sum(outcome['settled'] for outcome in outcomes)} settled. The longest gap between "
        f"commands was {max(outcome['longest_gap_s'] for outcome in outcomes):.3f} s."
    )


def faults() -> None:
    """Print how long commands go on after each fault."""
    with open_lab(mesh_files("validation"), _LOG, 1002) as session:
        sides = count()

        def show(name: str, fault: Fault) -> None:
            goal = np.array([0.5 + 0.001 * (i := next(sides)), (-1) ** i * 0.2])
            delay_s, status = try_fault(session, fault, goal)
            print(
                f"{name}, with a time-out of {fault.allowance_s} s: {delay_s:.2f} s; {status}",
                flush=True,
            )

        session.start_graph(HERE / "lab.yaml")
        for name, fault in FAULTS.items():
            show(name, fault)
        for i, (name, fault) in enumerate(LAST_FAULTS.items(), start=1):
            show(name, fault)
            session.graph.wait()
            session.spin(3.0)
            session.start_graph(HERE / "lab.yaml", *["--remote-planner"] * (i == len(LAST_FAULTS)))
        show("NaN plan", stand_in_planner(session))


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"push": push, "faults": faults})
