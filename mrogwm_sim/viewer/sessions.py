"""A saved scene, a recorded episode, or a live simulation, shown until Ctrl-C."""

import time
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from mrogwm_core.control.controller import State
from mrogwm_core.control.goals import Goal
from mrogwm_core.scene.model import Scene
from mrogwm_core.storage import format_of
from mrogwm_core.timing import CONTROL_PERIOD_S
from mrogwm_sim.closed_loop import Loop, Run
from mrogwm_sim.episodes import Episode
from mrogwm_sim.viewer.recording import EPISODE, Recording, Snapshot, link_meshes
from mrogwm_sim.viewer.stage import Stage


def view_file(file: Path, host: str, port: int) -> None:
    if format_of(file) == EPISODE.name:
        recording = Recording.load(file)
        stage, frames = Stage(host, port, recording.scene, recording.links), recording.frames
        slider = stage.server.gui.add_slider("Frame", 0, len(frames) - 1, 1, 0)

        def show(_: object = None) -> None:
            time_s, status, snapshot = frames[int(slider.value)]
            stage.show(f"{time_s:.1f} s, {status}", snapshot)

        slider.on_update(show)
        show()
    else:
        stage = Stage(host, port, Scene.load(file))
    _announce(stage)
    stage.server.sleep_forever()


def view_live(loop: Loop, episode: Episode, scene: Scene, host: str, port: int) -> None:
    run, goals = Run(loop, episode, scene), SimpleQueue[Goal]()
    stage, (aim,) = Stage(host, port, scene, link_meshes(run.world)), episode.goal.aims
    chosen = stage.server.gui.add_dropdown("Push", list(scene.objects), initial_value=aim.name)
    start = scene.objects[aim.name].T_base_object
    marker = stage.add_marker(start[:2, 3] + aim.way_m(start))

    @marker.on_update
    def on_drag(event: Any) -> None:
        if event.phase == "end":
            goals.put(Goal.push(chosen.value, stage.xy_base(marker)))

    goals.put(episode.goal)
    _announce(stage)
    due_s = time.monotonic()
    while True:
        while not goals.empty():
            run.controller.set_goal(run.now_s, goals.get())
        status = run.decide()
        if run.tick % 2 == 0:
            plan = run.plan if status.state == State.PUSHING else None
            stage.show(str(status), Snapshot.of(run.world, status, plan, scene.table_z_m))
        run.step()
        due_s = max(due_s + CONTROL_PERIOD_S, time.monotonic() - 0.5)
        time.sleep(max(due_s - time.monotonic(), 0))


def _announce(stage: Stage) -> None:
    print(f"Open {stage.address}. Ctrl-C ends it.", flush=True)
