import numpy as np
import pytest

from mrogwm_core.errors import InputError
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.cameras import RayCaster, facing_table
from mrogwm_sim.maniskill_cameras import ManiSkillCameras
from mrogwm_sim.objects import mesh_files


def test_the_ray_cast_cameras_agree_with_maniskills():
    world = (
        Benchmark(tuple(mesh_files("validation")), seed=1)
        .layout(2)
        .world(np.array([0.45, 0.1, 0.05]))
    )
    camera = Pinhole(320, 200, 250.0, 260.0, 150.0, 110.0)
    solids = (world.shapes, world.link_meshes())
    try:
        theirs = ManiSkillCameras(*solids, camera)
    except InputError as error:
        pytest.skip(str(error))
    for pose in (facing_table(30, 35, 0.5), facing_table(-100, 60, 0.4)):
        a, b = (r.render(camera, pose, world.T_base_solids()) for r in (RayCaster(*solids), theirs))
        for label in (1, 2, 3, 255):
            ours, other = a.labels == label, b.labels == label
            assert (ours & other).sum() > 0.99 * (ours | other).sum()
        # It rounds depth down to millimetres, and we round to the nearest.
        assert np.quantile(np.abs(a.depth_m - b.depth_m)[a.depth_m > 0], 0.99) < 0.0011
