"""Model-predictive pushing: from an observation and a goal to the next plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.admission import admit
from mrogwm_core.control.goals import Goal
from mrogwm_core.control.paths import TimedPath, Timetable, follow
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.weights import Network
from mrogwm_core.errors import require
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.costs import Cost, Costs, total
from mrogwm_core.planning.deadline import Deadline
from mrogwm_core.planning.icem import Optimiser
from mrogwm_core.planning.keypoints import KEYPOINTS, Keypoints
from mrogwm_core.planning.layout import Table
from mrogwm_core.planning.learned.proposals import DiffusionProposals
from mrogwm_core.planning.observer import Observation
from mrogwm_core.planning.outlook import STEP_TIMES_S, Outlook
from mrogwm_core.planning.own_costs import Checked, cost_name, load_cost
from mrogwm_core.planning.proposals import surface_proposals
from mrogwm_core.planning.pushing import Pushing
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S, MODEL_STEP_S, PLAN_LATENCY_S, TOOL_SPEED_M_S


@dataclass(frozen=True)
class Plan:
    keypoints: Float[np.ndarray, "keypoints 3"]
    path: TimedPath
    T_base_objects: dict[str, Float[np.ndarray, "points-1 4 4"]]  # at the path's later times
    cost_shares: dict[str, float]
    pushed: str | None  # the object that it is about; none if the tool keeps still
    # All that the search scored, the cheapest first.
    candidates: Keypoints = field(default_factory=lambda: np.empty((0, KEYPOINTS, 3)))


class Planner:
    def __init__(
        self,
        network: Network,
        scene: Scene,
        workspace: Workspace = Workspace(),
        settings: PlannerSettings = PlannerSettings(),
        seed: int = 0,
        rules: Rules = Rules(),
        costs: Sequence[Cost] = (),
    ) -> None:
        """`costs` are terms of your own, besides those that the settings name."""
        require(scene.objects, "The scene has no objects.")
        self.names = list(scene.objects)
        self._scene, self._rules, self._patience_s = scene, rules, settings.patience_s
        self._own_costs = [Checked(term) for term in (*map(load_cost, settings.costs), *costs)]
        self._rng = np.random.default_rng(seed)
        self._workspace = workspace.usable(scene.table_top_m, scene.tool)
        self._table = Table(scene, self._workspace, rules)
        self._model = WorldModel(network, scene)
        self._optimiser = Optimiser(search := settings.search(), self._rng)
        learned = search.proposals == "diffusion"
        self._propose = (
            DiffusionProposals(settings.proposal_weights) if learned else surface_proposals
        )
        self.deadline = Deadline()
        self._task: Pushing | None = None
        self._sent = Timetable()

    def forget(self) -> None:
        """The arm is not following the last plan any more."""
        self._task, self._sent = None, Timetable()
        self._optimiser.forget()

    def plan(self, seen: Observation, goal: Goal, budget_s: float = np.inf) -> Plan:
        """The best that can be found within `budget_s`. Raises GaveUp once all has been tried."""
        self.deadline.start(budget_s)
        if self._task is None or self._task.goal != goal:
            self._task = self._begin(seen, goal)
        outlook = self._look_ahead(seen)
        if last := self._sent.newest:
            travelled_m = TOOL_SPEED_M_S * (seen.time_s - last.stamp_s)
            self._optimiser.advance(last.p_base_tips[0] - seen.lag_m, travelled_m)
        keypoints = outlook.still
        with self.deadline.timing(1):
            rollout = outlook.roll_out(keypoints)
        terms, errand = self._task.brief(seen.time_s, rollout)
        terms += self._own_costs
        candidates = keypoints[:0]
        if errand:
            candidates = self._search(outlook, terms, errand)
            keypoints = candidates[:1]
            rollout = outlook.roll_out(keypoints)
        else:
            self._optimiser.forget()
        times_s = seen.time_s + np.array([PLAN_LATENCY_S, *STEP_TIMES_S])
        tips = np.vstack([outlook.p_base_join, rollout.p_base_tips[0, 1:]])
        self._sent.add(path := TimedPath(seen.time_s, times_s, tips + seen.lag_m))
        shares: dict[str, float] = {}
        for term in terms:
            shares[cost_name(term)] = shares.get(cost_name(term), 0.0) + float(term(rollout)[0])
        futures = dict(zip(self.names, rollout.T_base_objects[0, 1:].swapaxes(0, 1), strict=True))
        pushed = errand.aim.name if errand else None
        return Plan(keypoints[0], path, futures, shares, pushed, candidates)

    def _begin(self, seen: Observation, goal: Goal) -> Pushing:
        self.forget()
        poses = dict(zip(self.names, seen.T_base_history[-1], strict=True))
        admit(goal, self._scene, poses, self._workspace, self._rules)
        R_base_tool = seen.T_base_tool[:3, :3]
        self._model.turn_tool(R_base_tool)
        return Pushing(goal, self._table, R_base_tool, self._patience_s, self._rng)

    def _search(self, outlook: Outlook, terms: list[Cost], errand: Errand) -> Keypoints:
        def score(keypoints: Keypoints) -> Costs:
            with self.deadline.timing(len(keypoints)):
                return total(terms, outlook.roll_out(keypoints))

        def propose(count: int) -> Keypoints:
            return self._propose(outlook, errand, count, self._rng)

        return self._optimiser.solve(
            score, outlook.clip, outlook.still, propose, self.deadline.affordable
        )

    def _look_ahead(self, seen: Observation) -> Outlook:
        targets = [seen.p_base_target]
        for tick in range(round(PLAN_LATENCY_S / CONTROL_PERIOD_S)):
            now_s = seen.time_s + tick * CONTROL_PERIOD_S
            path = self._sent.at(now_s)
            targets.append(
                follow(targets[-1], path, now_s, self._workspace) if path else targets[-1]
            )
        tip = targets[round(MODEL_STEP_S / CONTROL_PERIOD_S)] - seen.lag_m
        tips = np.array([*seen.p_base_earlier_tips, seen.T_base_tool[:3, 3], tip])
        step = self._model.rollout(seen.T_base_history, tips[None, -2:], tips[:-2])
        history = np.concatenate([seen.T_base_history[1:], step.T_base_objects[0, 1:]])
        return Outlook(self._model, self._table, history, tips[1:], targets[-1] - seen.lag_m)
