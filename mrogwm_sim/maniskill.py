"""A ManiSkill environment with collision shapes only, which therefore needs no Vulkan."""

import gc
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mrogwm_core.geometry.tool import Tool
from mrogwm_core.resources import cache_dir
from mrogwm_core.storage import write_atomically
from mrogwm_sim import table
from mrogwm_sim.objects import Shape

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # on import, SAPIEN warns of the Vulkan that we never use
    import sapien
    from mani_skill.agents.registration import register_agent
    from mani_skill.agents.robots.panda.panda_stick import PandaStick
    from mani_skill.envs.sapien_env import BaseEnv
    from mani_skill.sensors.camera import CameraConfig as CameraConfig

gc.freeze()  # each new environment collects garbage, which would walk these libraries for 0.2 s
_STICK_ROOT_M = 0.05  # from the hand's origin


def _stick_parts(tool: Tool) -> list[ElementTree.Element]:
    """The stock stick's shape, as a capsule on a short cylinder.

    PhysX now and then takes a long cylinder that grazes a rim to be centimetres deep in the face
    above, and throws the arm.
    """
    radius_m, tip_m = tool.stick_radius_m, tool.hand_to_tip_m
    parts = (
        ("capsule", _STICK_ROOT_M + radius_m, tip_m - radius_m),
        ("cylinder", tip_m - radius_m, tip_m),
    )
    return [
        ElementTree.fromstring(
            f'<collision><origin xyz="0 0 {(start_m + end_m) / 2}" rpy="0 0 0"/><geometry>'
            f'<{kind} radius="{radius_m}" length="{end_m - start_m}"/></geometry></collision>'
        )
        for kind, start_m, end_m in parts
    ]


def _urdf_without_visuals(tool: Tool, name: str) -> Path:
    source = Path(PandaStick.urdf_path)
    robot = ElementTree.parse(source).getroot()
    for link in robot.iter("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
        for collision in link.findall("collision/geometry/cylinder/../.."):
            link.remove(collision)
            link.extend(_stick_parts(tool))
    for origin in robot.findall("joint[@name='panda_hand_tcp_joint']/origin"):
        origin.set("xyz", f"0 0 {tool.hand_to_tip_m}")
    for mesh in robot.iter("mesh"):
        mesh.set("filename", str(source.parent / mesh.attrib["filename"]))
    # The URDF names files of this install, so each install has its own.
    folder = cache_dir("robots") / source.parent.relative_to(source.anchor)
    write_atomically(folder / f"{name}.urdf", ElementTree.tostring(robot))
    write_atomically(folder / f"{name}.srdf", source.with_suffix(".srdf").read_bytes())
    return folder / f"{name}.urdf"


@cache
def _robot_uid(tool: Tool) -> str:
    name = f"mrogwm_panda_{tool.hand_to_tip_m * 1e6:.0f}_{tool.stick_radius_m * 1e6:.0f}"

    @register_agent()
    class _BarePandaStick(PandaStick):
        uid = name
        urdf_path = str(_urdf_without_visuals(tool, name))

    return name


class TableEnv(BaseEnv):
    SUPPORTED_REWARD_MODES = ("none",)

    def __init__(self, shapes: Sequence[Shape], tool: Tool) -> None:
        self._shapes = shapes
        super().__init__(
            robot_uids=_robot_uid(tool),
            obs_mode="none",
            control_mode="pd_joint_pos_vel",
            sim_backend="physx_cpu",
            render_backend="none",
            sim_config={"sim_freq": table.PHYSICS_HZ, "control_freq": table.CONTROL_HZ},
        )

    def _load_agent(self, options: dict[str, Any]) -> None:
        super()._load_agent(options, sapien.Pose())

    def _load_scene(self, options: dict[str, Any]) -> None:
        material = sapien.physx.PhysxMaterial(table.FRICTION, table.FRICTION, 0.0)
        builder = self.scene.create_actor_builder()
        builder.add_box_collision(half_size=table.TABLE_BOX_HALF_M, material=material)
        builder.initial_pose = sapien.Pose(table.TABLE_BOX_CENTRE_M)
        builder.build_static("table")
        self.bodies = []
        for shape in self._shapes:
            body = sapien.physx.PhysxRigidDynamicComponent()
            material = sapien.physx.PhysxMaterial(shape.friction, shape.friction, 0.0)
            for hull in shape.hulls:
                part = sapien.physx.PhysxCollisionShapeConvexMesh(hull, np.ones(3), material)
                part.set_density(shape.density_kg_m3)
                body.attach(part)
            self.scene.sub_scenes[0].add_entity(sapien.Entity().add_component(body))
            if any(shape.mass_offset):
                body.cmass_local_pose = sapien.Pose(shape.centre_of_mass, body.cmass_local_pose.q)
            self.bodies.append(body)
