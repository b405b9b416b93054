"""The lab's arm, table and objects, for one episode."""

from functools import cache
from pathlib import Path

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

TABLE_Z_M, CENTRE_M = 0.04, np.array([0.6, 0.0])
TCP_M, TIP_M = 0.1034, 0.15  # from the flange
_MASS_KG, _FRICTION = 0.6, 0.4  # heavy, so that the soft arm lags
# Each joint's origin and roll in quarter turns, from franka_description, and a link's mass.
_JOINTS = [
    ((0, 0, 0.333), 0, 3.0),
    ((0, 0, 0), -1, 2.0),
    ((0, -0.316, 0), 1, 2.0),
    ((0.0825, 0, 0), 1, 1.5),
    ((-0.0825, 0.384, 0), -1, 1.0),
    ((0, 0, 0), 1, 0.7),
    ((0.088, 0, 0), 1, 0.5),
]


def _rod(start: tuple[float, ...], end: tuple[float, ...], radius_m: float) -> trimesh.Trimesh:
    return trimesh.creation.cylinder(radius_m, segment=[start, end], sections=24)


ARM_PARTS = {
    "link4": [_rod((0, 0, 0), (-0.0825, 0.384, 0), 0.05)],
    "link6": [_rod((0, 0, 0), (0.088, 0, 0), 0.045)],
    "hand": [
        _rod((0, 0, -0.12), (0, 0, 0), 0.043),
        trimesh.creation.box(bounds=[(-0.025, -0.1, 0), (0.025, 0.1, 0.066)]),
        _rod((0, 0, 0.066), (0, 0, TIP_M), 0.008),
    ],
}


@cache
def centred_mesh(file: Path) -> trimesh.Trimesh:
    mesh = trimesh.load_mesh(file)
    return mesh.apply_translation(-mesh.bounds.mean(axis=0))


@cache
def hulls(file: Path) -> list[np.ndarray]:
    parts = trimesh.decomposition.convex_decomposition(
        centred_mesh(file), maxConvexHulls=5, resolution=20_000, maxNumVerticesPerCH=32
    )
    return [part["vertices"] for part in parts]


def cast(meshes: list[Path], episode: int) -> list[Path]:
    """One to three objects. The first is to be pushed."""
    order = np.random.default_rng(episode).permutation(len(meshes))
    return [meshes[i] for i in order[: 1 + episode % 3]]


def build(files: list[Path], episode: int) -> mujoco.MjModel:
    spec, rng = mujoco.MjSpec(), np.random.default_rng([episode, 1])
    spec.option.timestep, spec.option.integrator = 0.001, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 5
    spec.default.geom.friction[0] = _FRICTION
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, TABLE_Z_M))

    def add_hull(body: mujoco.MjsBody, vertices: np.ndarray, **options: float) -> None:
        mesh = spec.add_mesh(name=str(len(spec.meshes)), uservert=vertices.ravel())
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, **options)

    link = spec.worldbody
    for i, (origin, roll, mass_kg) in enumerate(_JOINTS, start=1):
        turn = Rotation.from_euler("x", roll * np.pi / 2).as_quat(scalar_first=True)
        link = link.add_body(name=f"link{i}", pos=origin, quat=turn, gravcomp=1, mass=mass_kg)
        link.inertia, link.ipos, link.explicitinertial = (0.01,) * 3, (0, 0, 0), True
        link.add_joint(axis=(0, 0, 1), armature=0.1, damping=0.3)
    turn = Rotation.from_euler("z", -np.pi / 4).as_quat(scalar_first=True)
    hand = link.add_body(name="hand", pos=(0, 0, 0.107), quat=turn, gravcomp=1)
    hand.add_site(name="tcp", pos=(0, 0, TCP_M))
    for name, parts in ARM_PARTS.items():
        for part in parts:
            add_hull(spec.body(name), part.vertices, conaffinity=0, density=300)

    taken: list[tuple[np.ndarray, float]] = []
    for i, file in enumerate(files):
        vertices = np.vstack(hulls(file))
        poses, chances = trimesh.convex.convex_hull(vertices).compute_stable_poses()
        rest = Rotation.from_euler("z", rng.uniform(0, 7)) * Rotation.from_matrix(
            poses[chances.argmax(), :3, :3]
        )
        lying = rest.apply(vertices)
        radius_m, spread_m = np.linalg.norm(lying[:, :2], axis=1).max(), 0.05
        while True:
            xy = CENTRE_M + rng.uniform(-1, 1, 2) * (min(spread_m, 0.1), spread_m)
            if all(np.linalg.norm(xy - other) > radius_m + r_m for other, r_m in taken):
                break
            spread_m += 0.002
        taken.append((xy, radius_m))
        body = spec.worldbody.add_body(name=f"object{i}", pos=(*xy, TABLE_Z_M - lying[:, 2].min()))
        body.quat = rest.as_quat(scalar_first=True)
        body.add_freejoint()
        volume = sum(trimesh.convex.convex_hull(hull).volume for hull in hulls(file))
        for hull in hulls(file):
            add_hull(body, hull, density=_MASS_KG / volume)
    return spec.compile()
