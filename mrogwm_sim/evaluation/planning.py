"""How often, and how fast, the closed loop reaches its goal."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_sim.benchmark import SCENES, Benchmark
from mrogwm_sim.capture import Conditions, scan
from mrogwm_sim.closed_loop import Outcome, run_episode
from mrogwm_sim.workers import run_jobs


@dataclass(frozen=True)
class PlanningEvaluation:
    benchmark: Benchmark
    episodes: int
    model: str
    settings: PlannerSettings
    tracked: bool
    conditions: Conditions  # of the scan

    def run(self, workers: int) -> dict[str, Any]:
        load_network(self.model)  # refuses bad weights before any worker starts
        outcomes: dict[int, Outcome] = {}
        for part in run_jobs(self._run_scene, range(min(self.episodes, SCENES)), workers, "Scenes"):
            outcomes.update(part)
        return summarise([outcomes[i] for i in range(self.episodes)])

    def _run_scene(self, index: int) -> dict[int, Outcome]:
        layout, network = self.benchmark.layout(index), load_network(self.model)
        scene = scan(layout.shapes, layout.T_base_objects, self.conditions)
        return {
            i: run_episode(
                self.benchmark.episode(i, layout),
                scene,
                network,
                self.settings,
                tracked=self.tracked,
            )
            for i in range(index, self.episodes, SCENES)
        }


def summarise(outcomes: list[Outcome]) -> dict[str, Any]:
    times_s = [outcome.time_s for outcome in outcomes if outcome.time_s is not None]
    replans_s = np.concatenate([outcome.replans_s for outcome in outcomes])
    return {
        **_rate("success", [outcome.success for outcome in outcomes]),
        **_rate("settled", [outcome.settled for outcome in outcomes]),
        "mean_time_s": float(np.mean(times_s)) if times_s else None,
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
