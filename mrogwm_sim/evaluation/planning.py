"""How often, and how fast, the closed loop reaches its goal."""

import csv
import io
import re
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from mrogwm_core.control.goals import Task
from mrogwm_sim.benchmark import SCENES, Benchmark
from mrogwm_sim.capture import Conditions, scan
from mrogwm_sim.closed_loop import Loop, Outcome
from mrogwm_sim.workers import run_jobs


@dataclass(frozen=True)
class PlanningEvaluation:
    benchmark: Benchmark
    task: Task
    episodes: int
    loop: Loop
    conditions: Conditions  # of the scan

    def run(self, workers: int) -> dict[str, Any]:
        self.loop.check()  # before any worker starts
        outcomes: dict[int, Outcome] = {}
        for part in run_jobs(self._run_scene, range(min(self.episodes, SCENES)), workers, "Scenes"):
            outcomes.update(part)
        return summarise(self.task, [outcomes[i] for i in range(self.episodes)])

    def _run_scene(self, index: int) -> dict[int, Outcome]:
        layout = self.benchmark.layout(index)
        scene = scan(layout.shapes, layout.T_base_objects, self.conditions, may_skip=True)
        return {
            i: self.loop.run(self.benchmark.episode(i, layout, self.task), scene)
            for i in range(index, self.episodes, SCENES)
        }


def success_curve(task: Task, final_distances_m: list[float]) -> tuple[list[float], list[float]]:
    """The paper's thresholds, and the share of episodes that end within each."""
    thresholds_m = 0.005 * np.arange(0 if task == "clear" else 2, 11)
    rates = (np.array(final_distances_m) <= thresholds_m[:, None]).mean(axis=1)
    return thresholds_m.tolist(), rates.tolist()


def summarise(task: Task, outcomes: list[Outcome]) -> dict[str, Any]:
    times_s = [outcome.time_s for outcome in outcomes if outcome.time_s is not None]
    replans_s = [spent_s for outcome in outcomes for spent_s in outcome.replans_s] or [0.0]
    return {
        **_rate("success", [outcome.success for outcome in outcomes]),
        **_rate("settled", [outcome.settled for outcome in outcomes]),
        "mean_time_s": float(np.mean(times_s)) if times_s else None,
        "auc": float(np.mean(success_curve(task, [o.final_distance for o in outcomes])[1])),
        "replan_median_s": float(np.median(replans_s)),
        "replan_p99_s": float(np.quantile(replans_s, 0.99)),
        "episodes": [
            {k: v for k, v in asdict(outcome).items() if k != "replans_s"} for outcome in outcomes
        ],
    }


def _rate(name: str, hits: list[bool]) -> dict[str, Any]:
    interval = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return {
        f"{name}_rate": sum(hits) / len(hits),
        f"{name}_interval_95": [float(x) for x in interval],
    }


def to_csv(episodes: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["episode", *episodes[0]])
    writer.writerows([i, *map(_cell, episode.values())] for i, episode in enumerate(episodes))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str | list):
        # A spreadsheet would run a mesh's name that starts like a formula.
        return re.sub(r"^(?=[=+\-@\s])", "'", value if isinstance(value, str) else " ".join(value))
    return round(value, 4) if isinstance(value, float) else value
