"""MuJoCo as a world model, given what ours never gets: the true hulls, masses and friction."""

from collections.abc import Sequence

import mujoco
import mujoco.rollout
import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from mrogwm_core.dynamics.model import TipPaths
from mrogwm_core.geometry.poses import Points, make_pose, transform, xyzw
from mrogwm_core.timing import MODEL_STEP_S
from mrogwm_sim.table import DENSITY_KG_M3, FRICTION, PHYSICS_HZ
from mrogwm_sim.world import World

_SUBSTEPS = round(MODEL_STEP_S * PHYSICS_HZ)
_TOOL_KG, _STIFFNESS_N_M, _DAMPING_N_S_M = 2.0, 20_000.0, 400.0
SERVO_LAG_S = _DAMPING_N_S_M / _STIFFNESS_N_M
_TOOL_HEIGHT_M = 0.2  # parts of the arm that begin above this are left out
_TOOL, _TABLE, _OBJECTS = 1, 2, 4  # collision groups


def mujoco_model(world: World) -> mujoco.MjModel:
    """Its bodies are the table, a floating tool and the objects."""
    spec = mujoco.MjSpec()
    spec.option.timestep = 1 / PHYSICS_HZ
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.default.geom.friction[0], spec.default.geom.density = FRICTION, DENSITY_KG_M3
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), contype=_TABLE, conaffinity=0
    )
    tool = spec.worldbody.add_body(
        gravcomp=1.0, mass=_TOOL_KG, inertia=(0.01,) * 3, ipos=(0, 0, 0), explicitinertial=True
    )
    for name, axis in zip("xyz", np.eye(3), strict=True):
        tool.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis)
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=_STIFFNESS_N_M, kv=_DAMPING_N_S_M)
    _add_hulls(spec, tool, _tool_hulls(world), _TOOL, 0)
    for shape in world.shapes:
        body = spec.worldbody.add_body()
        body.add_freejoint()
        _add_hulls(spec, body, shape.hulls, _OBJECTS, _TOOL | _TABLE | _OBJECTS)
        for geom in body.geoms:  # it decides the friction, at the value that PhysX would take
            geom.priority, geom.friction[0] = 1, (shape.friction + FRICTION) / 2
    model = spec.compile()
    for body, shape in zip(spec.bodies[2:], world.shapes, strict=True):
        if any(shape.mass_offset):
            even = model.body(body.id)
            body.mass, body.inertia, body.iquat = even.mass[0], even.inertia, even.iquat
            body.ipos, body.explicitinertial = shape.centre_of_mass, True
    return spec.compile()


class MujocoPeer:
    def __init__(self, world: World, threads: int) -> None:
        self._model = mujoco_model(world)
        self._data = [mujoco.MjData(self._model) for _ in range(threads)]

    def rollout(
        self, T_base_histories: Float[np.ndarray, "paths 3 objects 4 4"], p_base_tips: TipPaths
    ) -> Float[np.ndarray, "paths steps objects 4 4"]:
        paths = len(p_base_tips)
        steps = p_base_tips.shape[1] - 1
        objects = T_base_histories.shape[2]
        before, now = (T_base_histories[:, time].reshape(-1, 4, 4) for time in (-2, -1))
        turn = Rotation.from_matrix(before[:, :3, :3].swapaxes(1, 2) @ now[:, :3, :3]).as_rotvec()
        poses = np.hstack([now[:, :3, 3], np.roll(xyzw(now), 1, axis=1)])
        twists = np.hstack([now[:, :3, 3] - before[:, :3, 3], turn]) / MODEL_STEP_S
        moves = np.diff(p_base_tips, axis=1)
        parts = [np.zeros(paths), p_base_tips[:, 0], poses, moves[:, 0] / MODEL_STEP_S, twists]
        initial = np.hstack([part.reshape(paths, -1) for part in parts])
        # The servo aims ahead by its own lag, which feeds the velocity forward.
        shares = (np.arange(_SUBSTEPS) / _SUBSTEPS + SERVO_LAG_S / MODEL_STEP_S)[:, None]
        controls = (p_base_tips[:, :-1, None] + shares * moves[:, :, None]).reshape(paths, -1, 3)
        states, _ = mujoco.rollout.rollout(self._model, self._data, initial, controls)
        poses = states[:, _SUBSTEPS - 1 :: _SUBSTEPS, 4 : 4 + 7 * objects].reshape(-1, 7)
        R_base_objects = Rotation.from_quat(np.roll(poses[:, 3:], -1, axis=1)).as_matrix()
        return make_pose(R_base_objects, poses[:, :3]).reshape(paths, steps, objects, 4, 4)


def _tool_hulls(world: World) -> list[Points]:
    """The stick, the hand and the wrist, about the tip."""
    hulls = [
        transform(T_base_link, part.vertices) - world.T_base_tool()[:3, 3]
        for mesh, T_base_link in zip(world.link_meshes(), world.T_base_links(), strict=True)
        for part in mesh.split()
    ]
    return [h for h in hulls if h[:, 2].min() < _TOOL_HEIGHT_M and np.abs(h[:, :2]).max() < 0.15]


def _add_hulls(
    spec: mujoco.MjSpec, body: mujoco.MjsBody, hulls: Sequence[Points], group: int, meets: int
) -> None:
    for hull in hulls:
        mesh = spec.add_mesh(name=f"hull_{len(spec.meshes)}", uservert=np.ravel(hull))
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, contype=group, conaffinity=meets
        )
