"""The simulated table and the parameters of its physics. The world frame is the robot's base."""

import numpy as np

from mrogwm_core.timing import CONTROL_PERIOD_S

TABLE_CENTRE_M = np.array([0.615, 0.0, 0.0])  # of the area that is worked in
# ManiSkill's table, as a box.
TABLE_BOX_CENTRE_M = np.array([0.495, 0.0, -0.46])
TABLE_BOX_HALF_M = np.array([0.6045, 1.209, 0.46])
FRICTION = 0.3
DENSITY_KG_M3 = 1000.0
PHYSICS_HZ = 100
CONTROL_HZ = round(1 / CONTROL_PERIOD_S)
