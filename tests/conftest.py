import os

import pytest
from hypothesis import settings

from mrogwm_core.devices import use_one_thread
from mrogwm_core.dynamics.weights import load_network

from solids import box_scene

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_STATIC_PEERS"] = ""
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
use_one_thread()


@pytest.fixture(scope="session")
def network():
    return load_network("contact")


@pytest.fixture(scope="session")
def row_of_boxes():
    """Five 6 cm boxes along x, 4 mm apart, and a sixth well away from them."""
    return box_scene([(0.5 + 0.064 * i, 0.0) for i in range(5)] + [(0.5, 0.3)])
