"""ManiSkill's own cameras, in place of the ray-cast ones. They need Vulkan."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import trimesh
from jaxtyping import Float

from mrogwm_core.errors import InputError
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.scene.views import View
from mrogwm_sim import table
from mrogwm_sim.cameras import ROBOT_LABEL
from mrogwm_sim.maniskill import BaseEnv, CameraConfig, sapien
from mrogwm_sim.objects import Shape

# SAPIEN's cameras look along x, with z up.
_T_OPTICAL_SAPIEN = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])


class ManiSkillCameras:
    """Draws what `RayCaster` draws, with the same labels, for cameras of one kind."""

    def __init__(
        self, shapes: Sequence[Shape], links: Sequence[trimesh.Trimesh], camera: Pinhole
    ) -> None:
        try:
            self._stage = _Stage([*(shape.mesh for shape in shapes), *links], camera)
        except RuntimeError as error:
            raise InputError(
                f"ManiSkill's cameras need Vulkan, from a GPU or Mesa 24.3 or later: {error}"
            ) from error
        ids = [entity.per_scene_id for entity in self._stage.solids]
        self._labels = np.zeros(max(ids) + 1, np.uint8)
        self._labels[ids] = [*range(1, len(shapes) + 1), *[ROBOT_LABEL] * len(links)]
        self.render(camera, np.eye(4), np.tile(np.eye(4), (len(ids), 1, 1)))  # compiles its shaders

    def render(
        self,
        camera: Pinhole,
        T_base_camera: Pose,
        T_base_solids: Float[np.ndarray, "solids 4 4"],
        whole_arm: bool = True,
    ) -> View:
        for entity, T_base_solid in zip(self._stage.solids, T_base_solids, strict=True):
            entity.set_pose(sapien.Pose(T_base_solid))
        sensor = self._stage.scene.sensors["camera"]
        sensor.camera.set_local_pose(sapien.Pose(T_base_camera @ _T_OPTICAL_SAPIEN))
        self._stage.scene.update_render()
        sensor.capture()
        images = {
            name: image[0].cpu().numpy() for name, image in sensor.get_obs(position=False).items()
        }
        depth_m = images["depth"][..., 0].clip(min=0) / np.float32(1000)  # int16 millimetres
        return View(
            camera,
            T_base_camera,
            images["rgb"],
            depth_m,
            self._labels[images["segmentation"][..., 0]],
        )


class _Stage(BaseEnv):
    """Things to look at, with no physics of their own."""

    SUPPORTED_REWARD_MODES = ("none",)

    def __init__(self, meshes: list[trimesh.Trimesh], camera: Pinhole) -> None:
        self._meshes, self._pinhole = meshes, camera
        super().__init__(
            robot_uids="none", obs_mode="none", sim_backend="physx_cpu", render_backend="cpu"
        )

    @property
    def _default_sensor_configs(self) -> list[CameraConfig]:
        c = self._pinhole  # SAPIEN's pixel centres are at half-integers
        K = np.array([[c.fx, 0, c.cx + 0.5], [0, c.fy, c.cy + 0.5], [0, 0, 1]], np.float32)
        return [
            CameraConfig(
                "camera", sapien.Pose(), c.width, c.height, near=0.01, far=10.0, intrinsic=K
            )
        ]

    def get_state_dict(self) -> dict[str, Any]:
        return {"none": np.zeros((1, 1))}  # the stock one needs a robot

    def _load_scene(self, options: dict[str, Any]) -> None:
        top = trimesh.creation.box(2 * table.TABLE_BOX_HALF_M).apply_translation(
            table.TABLE_BOX_CENTRE_M
        )
        _, *self.solids = [
            self._add(mesh, index) for index, mesh in enumerate([top, *self._meshes])
        ]

    def _add(self, mesh: trimesh.Trimesh, index: int) -> sapien.Entity:
        corners = mesh.triangles.reshape(-1, 3).astype(np.float32)
        faces = np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)
        material = sapien.render.RenderMaterial(
            base_color=[*np.random.default_rng(index).uniform(0.2, 0.9, 3), 1]
        )
        normals = mesh.face_normals.repeat(3, axis=0).astype(np.float32)
        uvs = np.zeros((len(corners), 2), np.float32)
        body = sapien.render.RenderBodyComponent()
        body.attach(sapien.render.RenderShapeTriangleMesh(corners, faces, normals, uvs, material))
        entity = sapien.Entity().add_component(body)
        self.scene.sub_scenes[0].add_entity(entity)
        return entity
