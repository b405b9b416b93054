"""What fine-tuning on a lab's rosbags gains, with MuJoCo as the lab."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import tyro
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from tqdm import tqdm

from mrogwm_cli.learn import train
from mrogwm_core.dynamics.samples import Samples
from mrogwm_core.dynamics.scores import score
from mrogwm_core.dynamics.weights import bind, load_network
from mrogwm_core.geometry.poses import Point, Pose, make_pose, xyzw
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import CONTROL_PERIOD_S
from mrogwm_ros import topics
from mrogwm_ros.recordings import read_recording
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import scan
from mrogwm_sim.evaluation.mujoco_peer import SERVO_LAG_S, mujoco_model
from mrogwm_sim.layouts import draw_layout
from mrogwm_sim.objects import mesh_files
from mrogwm_sim.random_pushes import record_pushes
from mrogwm_sim.table import CONTROL_HZ, PHYSICS_HZ
from mrogwm_sim.world import PARKED_M, ObjectPoses, World, upright_tool

Message = tuple[str, float, Pose | Scene]  # its topic, time and content


class MujocoLab(World):
    """Moves in MuJoCo, and notes what the graph's topics would carry."""

    def __init__(self, world: World, names: list[str], friction: float) -> None:
        self.shapes, self.tool, self._names = world.shapes, world.tool, names
        self._model = mujoco_model(world)
        self._model.geom_friction[:, 0] = friction
        self._data, self.time_s = mujoco.MjData(self._model), 1.0
        self.messages: list[Message] = []

    def place_objects(self, T_base_objects: ObjectPoses) -> None:
        q_wxyz = np.roll(xyzw(T_base_objects), 1, axis=1)
        self._data.qpos[3:] = np.hstack([T_base_objects[:, :3, 3], q_wxyz]).ravel()
        self._data.qvel[:] = 0
        self.time_s += 5.0

    def place_tool(self, p_base_tip: Point) -> None:
        self._data.qpos[:3] = self._p_base_target = p_base_tip

    def step(self, T_base_target: Pose | None = None) -> None:
        assert T_base_target is not None
        self.messages.append((topics.TARGET_POSE, self.time_s, T_base_target))
        start, self._p_base_target = self._p_base_target, T_base_target[:3, 3]
        for share in np.arange(0, 1, CONTROL_HZ / PHYSICS_HZ) + SERVO_LAG_S / CONTROL_PERIOD_S:
            self._data.ctrl[:] = start + share * (self._p_base_target - start)
            mujoco.mj_step(self._model, self._data)
        mujoco.mj_kinematics(self._model, self._data)
        self.time_s += CONTROL_PERIOD_S
        self.messages.append((topics.ARM_POSE, self.time_s, self.T_base_tool()))
        for name, T_base_object in zip(self._names, self.T_base_objects(), strict=True):
            self.messages.append((topics.OBJECT_POSE.format(name), self.time_s, T_base_object))

    def T_base_objects(self) -> ObjectPoses:
        return make_pose(self._data.xmat[2:].reshape(-1, 3, 3), self._data.xpos[2:])

    def T_base_tool(self) -> Pose:
        return upright_tool(self._data.qpos[:3])


def record(
    benchmark: Benchmark, scenes: range, minutes: float, friction: float, seed: int
) -> Iterator[Message]:
    """Random pushes, shared evenly among the scenes. `seed` picks the layouts and the pushes."""
    time_s, rng = 1.0, np.random.default_rng(seed)
    for index in tqdm(scenes, "Recording"):
        layout = benchmark.layout(index)
        scene, world = scan(layout.shapes, layout.T_base_objects), layout.world(PARKED_M)
        lab = MujocoLab(world, list(scene.objects), friction)
        lab.time_s, per_step = time_s, 2 + len(scene.objects)
        while len(lab.messages) < minutes * 60 * CONTROL_HZ * per_step / len(scenes):
            T_base_objects = draw_layout(world, rng, layout.T_base_objects[:, :3, :3])
            lab.place_objects(T_base_objects)
            record_pushes(lab, T_base_objects, rng)
        yield topics.SCENE_MODEL, time_s + 1, scene
        yield from lab.messages[: round(minutes * 60 * CONTROL_HZ / len(scenes)) * per_step]
        time_s = lab.time_s


def write_bag(folder: Path, messages: Iterable[Message]) -> Path:
    store = get_typestore(Stores.ROS2_JAZZY)
    kinds = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    with Writer(folder, version=9) as writer:
        connections = {}
        for topic, time_s, content in messages:
            time_ns = round(time_s * 1e9)
            if isinstance(content, Scene):
                data = np.frombuffer(content.to_bytes(), np.uint8)
                message = kinds["UInt8MultiArray"](kinds["MultiArrayLayout"]([], 0), data)
            else:
                header = kinds["Header"](kinds["Time"](*divmod(time_ns, 10**9)), "panda_link0")
                parts = kinds["Point"](*content[:3, 3]), kinds["Quaternion"](*xyzw(content))
                pose = store.types["geometry_msgs/msg/Pose"](*parts)
                message = kinds["PoseStamped"](header, pose)
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(f"/lab/{topic}", kind, typestore=store)
            writer.write(connections[topic], time_ns, store.serialize_cdr(message, kind))
    return folder


def main(
    model: str = "contact",
    pool: str = "validation",
    seed: int = 0,
    friction: float = 0.8,
    minutes: float = 10.0,
) -> None:
    """Fine-tune on five scenes. Score on new pushes of their objects, and of training objects."""
    own = Benchmark(tuple(mesh_files(pool)), seed)
    others = replace(own, meshes=tuple(mesh_files("training")), objects_per_scene=2)
    with tempfile.TemporaryDirectory() as folder:
        taught, *new = (
            write_bag(Path(folder, str(i)), record(*scenes, minutes, friction, 3 * seed + i))
            for i, scenes in enumerate([(own, range(5)), (own, range(5)), (others, range(15))])
        )
        train((taught,), tuned := Path(folder, "tuned.safetensors"), init=model)
        for title, bag in zip(("the same objects", "other objects"), new, strict=True):
            samples = Samples(read_recording(bag))
            for name, weights in (("before", model), ("after", str(tuned))):
                scores = score(bind(load_network(weights), samples.parts), samples, 10_000)
                print(f"{title}, {name}: {json.dumps(scores)}")


if __name__ == "__main__":
    tyro.cli(main)
