"""Lessons for the learned proposals: iCEM at a large budget pushes in the world model's mind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from mrogwm_core.control.admission import admit
from mrogwm_core.control.goals import Goal, Task
from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.outlines import outline, overlap_m
from mrogwm_core.geometry.poses import transform
from mrogwm_core.planning.layout import Table
from mrogwm_core.planning.learned.lessons import Lesson, Moment
from mrogwm_core.planning.outlook import Outlook
from mrogwm_core.planning.pushing import Pushing
from mrogwm_core.scene.model import Scene
from mrogwm_core.storage import Format
from mrogwm_core.timing import HISTORY
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import scan
from mrogwm_sim.episodes import Episode, draw_episode
from mrogwm_sim.layouts import Layout
from mrogwm_sim.table import TABLE_CENTRE_M
from mrogwm_sim.workers import run_jobs

_LESSONS = Format("mrogwm lessons", 1)
_TASKS: tuple[Task, ...] = ("push", "clear", "push", "arrange")
_LONGEST = 5  # lessons from one goal
_STRIDE = (5, 21)  # model steps from one lesson to the next
_GOALS, _RULES = TypeAdapter(list[Goal]), TypeAdapter(Rules)


class _Taught(NamedTuple):
    goal: Goal
    lesson: Lesson


@dataclass(frozen=True)
class ExpertPushes:
    benchmark: Benchmark
    per_scene: int
    folder: Path  # keeps what has been worked out, so that a second run resumes

    def lessons(self, scenes: int, workers: int) -> list[Lesson]:
        for file in sorted(self.folder.glob("[0-9]*.safetensors")):  # before any is added
            require(
                _LESSONS.read(file)[1]["recipe"] == self._recipe(),
                f"{file} was made with another seed or other objects. Choose a new folder.",
            )
        missing = [index for index in range(scenes) if not self._file(index).exists()]
        list(run_jobs(self._write, missing, workers, "Expert plans"))
        return [lesson for index in range(scenes) for lesson in self._read(index)]

    def _file(self, index: int) -> Path:
        return self.folder / f"{index:05d}.safetensors"

    def _recipe(self) -> list[object]:
        return [self.benchmark.seed, self.per_scene, [mesh.stem for mesh in self.benchmark.meshes]]

    def _layout(self, index: int) -> Layout:
        try:
            return self.benchmark.layout(index)
        except InputError:  # large objects do not fit together
            return replace(self.benchmark, objects_per_scene=1).layout(index)

    def _write(self, index: int) -> None:
        layout, rng = self._layout(index), self.benchmark.trajectory_rng(index)
        scene = scan(layout.shapes, layout.T_base_objects)
        rules = _keep_out(scene, rng) if index % 4 == 3 else Rules()
        taught = list(islice(_pushes(layout, scene, rules, rng), self.per_scene))
        outlooks = [lesson.moment.outlook for _, lesson in taught]
        arrays = {
            "scene": np.frombuffer(scene.to_bytes(), np.uint8),
            "T_base_histories": np.array([outlook.T_base_history for outlook in outlooks]),
            "p_base_tips": np.array([outlook.p_base_tips for outlook in outlooks]),
            "p_base_experts": np.array([lesson.expert for _, lesson in taught]),
        }
        _LESSONS.write(
            self._file(index),
            arrays,
            recipe=self._recipe(),
            goals=_GOALS.dump_python([goal for goal, _ in taught], mode="json"),
            rules=_RULES.dump_python(rules, mode="json"),
        )

    def _read(self, index: int) -> Iterator[Lesson]:
        arrays, header = _LESSONS.read(file := self._file(index))
        scene = Scene.from_bytes(arrays["scene"].tobytes(), str(file))
        model, table = _stage(scene, _RULES.validate_python(header["rules"]))
        for i, goal in enumerate(_GOALS.validate_python(header["goals"])):
            history, tips = arrays["T_base_histories"][i], arrays["p_base_tips"][i]
            if moment := _moment(Outlook(model, table, history, tips, tips[-1]), goal):
                yield Lesson(moment, arrays["p_base_experts"][i])


def _stage(scene: Scene, rules: Rules) -> tuple[WorldModel, Table]:
    workspace = Workspace().usable(scene.table_top_m, scene.tool)
    return WorldModel(load_network("contact"), scene), Table(scene, workspace, rules)


def _moment(outlook: Outlook, goal: Goal) -> Moment | None:
    """None if the goal is reached."""
    pushing = Pushing(goal, outlook.table, R_BASE_TOOL_DOWN, np.inf, np.random.default_rng(0))
    terms, errand = pushing.brief(0.0, outlook.roll_out(outlook.still))
    return Moment(outlook, terms, errand) if errand else None


def _at_rest(model: WorldModel, table: Table, episode: Episode) -> Outlook:
    history = np.array([episode.layout.T_base_objects] * HISTORY)
    return Outlook(
        model, table, history, np.array([episode.p_base_tip] * HISTORY), episode.p_base_tip
    )


def first_moment(scene: Scene, episode: Episode) -> Moment:
    if moment := _moment(_at_rest(*_stage(scene, Rules()), episode), episode.goal):
        return moment
    raise InputError("The episode starts at its goal. Choose another seed.")


def _pushes(
    layout: Layout, scene: Scene, rules: Rules, rng: np.random.Generator
) -> Iterator[_Taught]:
    model, table = _stage(scene, rules)
    poses = dict(zip(scene.objects, layout.T_base_objects, strict=True))
    for task in islice(cycle(_TASKS), 200):
        try:
            episode = draw_episode(
                task if len(poses) < 4 or task == "clear" else "push", layout, rng
            )
            admit(episode.goal, scene, poses, table.workspace, rules)
        except InputError:
            continue
        outlook = _at_rest(model, table, episode)
        for _ in range(_LONGEST):
            if not (moment := _moment(outlook, episode.goal)):
                break
            expert = moment.expert_plan(rng)
            yield _Taught(episode.goal, Lesson(moment, expert))
            # A little astray, as real pushes go.
            rollout = outlook.roll_out(outlook.clip(expert[None] + rng.normal(0, 0.002, 3)))
            then = slice((end := rng.integers(*_STRIDE)) - HISTORY, end)
            history, tips = rollout.T_base_objects[0, then], rollout.p_base_tips[0, then]
            outlook = replace(
                outlook, T_base_history=history, p_base_tips=tips, p_base_join=tips[-1]
            )


def _keep_out(scene: Scene, rng: np.random.Generator) -> Rules:
    """A low box among the objects, if there is room for one."""
    bodies = [outline(transform(m.T_base_object, m.surface()[0])) for m in scene.objects.values()]
    for _ in range(50):
        centre, half = TABLE_CENTRE_M[:2] + rng.uniform(-0.17, 0.17, 2), rng.uniform(0.02, 0.05, 2)
        rules = Rules({"box": (*(centre - half).tolist(), *(centre + half).tolist(), 0.08)})
        if all(overlap_m(rules.regions["box"].outline(), body) < -0.02 for body in bodies):
            return rules
    return Rules()
