"""The simulated arm and objects, driven as a real arm is: by a stream of tool poses."""

from collections.abc import Sequence

import numpy as np
import trimesh
from jaxtyping import Float

from mrogwm_core.control import kinematics
from mrogwm_core.geometry.poses import Point, Pose, make_pose, transform
from mrogwm_core.geometry.tool import Tool
from mrogwm_sim.maniskill import TableEnv, sapien
from mrogwm_sim.objects import Shape
from mrogwm_sim.table import CONTROL_HZ, PHYSICS_HZ

ObjectPoses = Float[np.ndarray, "objects 4 4"]
TOOL = Tool()
PARKED_M = np.array([0.3, 0.0, 0.45])
# PhysX now and then finds a deep contact that is not there, and would undo it in one step.
_MAX_DEPENETRATION_M_S = 0.3


def upright_tool(p_base_tip: Point) -> Pose:
    return make_pose(kinematics.R_BASE_TOOL_DOWN, p_base_tip)


class World:
    """Steps PhysX directly, since ManiSkill's batched wrappers cost more than the physics."""

    def __init__(self, shapes: Sequence[Shape], tool: Tool = TOOL) -> None:
        self.shapes, self.tool = shapes, tool
        self._env = TableEnv(shapes, tool)
        self._arm = self._env.agent.robot._objs[0]
        self._joints = self._arm.get_active_joints()
        self._links = [link for link in self._arm.get_links() if link.collision_shapes]
        self._tip = self._env.agent.tcp._objs[0]
        self.joint_names: list[str] = self._env.agent.arm_joint_names
        for body in (*self._env.bodies, *self._links):
            body.max_depenetration_velocity = _MAX_DEPENETRATION_M_S
        self.place_tool(PARKED_M)

    def place_objects(self, T_base_objects: ObjectPoses) -> None:
        for body, T_base_object in zip(self._env.bodies, T_base_objects, strict=True):
            body.entity.set_pose(sapien.Pose(T_base_object))
            body.linear_velocity = body.angular_velocity = np.zeros(3)
            body.wake_up()

    def place_tool(self, p_base_tip: Point) -> None:
        self._q_rad = kinematics.inverse(
            upright_tool(p_base_tip), kinematics.REST_RAD, self.tool.hand_to_tip_m, steps=30
        )
        self._arm.set_qpos(self._q_rad)
        self._arm.set_qvel(np.zeros(7))

    def step(self, T_base_target: Pose | None = None) -> None:
        """Spend one control period on the way to the target. Without one, the arm holds."""
        start_rad = self._q_rad
        if T_base_target is not None:
            self._q_rad = kinematics.inverse(T_base_target, start_rad, self.tool.hand_to_tip_m)
        # With the velocity fed forward, aiming at the period's middle leaves no mean lag.
        middles_rad = (start_rad + self._q_rad) / 2
        speeds_rad_s = (self._q_rad - start_rad) * CONTROL_HZ
        for joint, middle_rad, speed_rad_s in zip(
            self._joints, middles_rad, speeds_rad_s, strict=True
        ):
            joint.set_drive_target(float(middle_rad))
            joint.set_drive_velocity_target(float(speed_rad_s))
        for _ in range(PHYSICS_HZ // CONTROL_HZ):
            self._env.scene.px.step()

    def T_base_objects(self) -> ObjectPoses:
        return np.array([_matrix(body.entity_pose) for body in self._env.bodies])

    def T_base_tool(self) -> Pose:
        return _matrix(self._tip.entity_pose)

    def T_base_links(self) -> Float[np.ndarray, "links 4 4"]:
        return np.array([_matrix(link.entity_pose) for link in self._links])

    def T_base_solids(self) -> Float[np.ndarray, "objects+links 4 4"]:
        return np.concatenate([self.T_base_objects(), self.T_base_links()])

    def joint_state(self) -> tuple[kinematics.Joints, kinematics.Joints]:
        """Positions [rad] and velocities [rad/s]."""
        return self._arm.get_qpos(), self._arm.get_qvel()

    def at_rest(self) -> bool:
        return all(
            np.linalg.norm(body.linear_velocity) < 0.001
            and np.linalg.norm(body.angular_velocity) < 0.01
            for body in self._env.bodies
        )

    def link_meshes(self) -> list[trimesh.Trimesh]:
        """The arm's collision shapes, in the frames of `T_base_links`."""
        return [
            trimesh.util.concatenate([_mesh(shape) for shape in link.collision_shapes])
            for link in self._links
        ]


def _matrix(pose: sapien.Pose) -> Pose:
    return pose.to_transformation_matrix().astype(np.float64)


def _mesh(shape: sapien.physx.PhysxCollisionShape) -> trimesh.Trimesh:
    if isinstance(shape, sapien.physx.PhysxCollisionShapeConvexMesh):
        vertices = shape.vertices * shape.scale
    else:  # a part of the stick, whose round ends lie inside the hand and the tip
        ends = [(-shape.half_length, 0, 0), (shape.half_length, 0, 0)]
        vertices = trimesh.creation.cylinder(shape.radius, segment=ends).vertices
    return trimesh.convex.convex_hull(transform(_matrix(shape.local_pose), vertices))
