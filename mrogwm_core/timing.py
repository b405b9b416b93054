"""The rates that the world model, the planner and the controller agree on."""

MODEL_STEP_S = 0.2
HISTORY = 3  # poses that the world model is given
HORIZON = 20  # model steps in a plan
CONTROL_PERIOD_S = 0.05
REPLAN_PERIOD_S = 0.5  # by default
PLAN_LATENCY_S = 0.25  # from an observation to the moment that its plan takes effect
PLAN_BUDGET_S = 0.2  # the rest of that is for the plan to reach the controller
PLAN_LIFE_S = 1.0  # from an observation to the moment that its plan expires
TOOL_SPEED_M_S = 0.05
