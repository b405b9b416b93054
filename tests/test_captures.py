"""`mrogwm reconstruct`, on files that are written here from each format's own description."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from geometry_msgs.msg import PoseStamped
from PIL import Image
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from mrogwm_cli.main import main
from mrogwm_core.captures.pixels import undistorted
from mrogwm_core.geometry.poses import transform
from mrogwm_core.scene.model import Scene
from mrogwm_ros import messages
from mrogwm_sim.capture import capture

from solids import box_distance_m, box_shape, on_table

POSES = np.array([on_table(0.4, 0.6, -0.04), on_table(-1.0, 0.63, 0.05)])


@pytest.fixture(scope="module")
def views():
    return capture([box_shape("a"), box_shape("b")], POSES)[::5]


def save(file, pixels):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(file)


def write_nerfstudio(folder, views):
    frames, c = [], views[0].camera
    for i, view in enumerate(views):
        names = {
            "file_path": f"images/{i}.png",
            "depth_file_path": f"depth/{i}.png",
            "mask_path": f"masks/{i}.png",
        }
        for name, pixels in zip(
            names.values(),
            [view.rgb, np.rint(view.depth_m * 1000).astype(np.uint16), view.labels],
            strict=True,
        ):
            save(folder / name, pixels)
        frames.append(
            {
                **names,
                "transform_matrix": (view.T_base_camera @ np.diag([1, -1, -1, 1]))
                .round(5)
                .tolist(),
            }
        )
    camera = {
        "fl_x": c.fx,
        "fl_y": c.fy,
        "cx": c.width / 2,
        "cy": c.height / 2,
        "w": c.width,
        "h": c.height,
    }
    (folder / "transforms.json").write_text(json.dumps({**camera, "frames": frames}))


def write_bop(folder, views, with_world=True):
    def rt(suffix, T):
        return {
            f"cam_R_{suffix}": T[:3, :3].ravel().tolist(),
            f"cam_t_{suffix}": (1000 * T[:3, 3]).tolist(),
        }

    cameras, truth = {}, {}
    for i, view in enumerate(views):
        c, T_camera_base = view.camera, np.linalg.inv(view.T_base_camera)
        cameras[i] = {"cam_K": [c.fx, 0, c.cx, 0, c.fy, c.cy, 0, 0, 1], "depth_scale": 0.1}
        cameras[i] |= rt("w2c", T_camera_base) if with_world else {}
        truth[i] = [{"obj_id": 5, **rt("m2c", T_camera_base @ pose)} for pose in POSES]
        save(folder / f"rgb/{i:06d}.jpg", view.rgb)
        save(folder / f"depth/{i:06d}.png", np.rint(view.depth_m * 10_000).astype(np.uint16))
        for n in range(2):
            save(folder / f"mask_visib/{i:06d}_{n:06d}.png", (view.labels == n + 1) * np.uint8(255))
    (folder / "scene_camera.json").write_text(json.dumps(cameras))
    (folder / "scene_gt.json").write_text(json.dumps(truth))


def write_bag(folder, views, storage=StoragePlugin.MCAP, renamed=None):
    store, connections = get_typestore(Stores.ROS2_JAZZY), {}
    with Writer(folder, version=8, storage_plugin=storage) as bag:
        for i, view in enumerate(views):
            header = messages.to_header(100 + 0.1 * i, "fr3_link0")
            sent = {
                f"objects/object_{n + 1}/pose": messages.to_pose_stamped(header, T)
                for n, T in enumerate(POSES)
            }
            sent |= {
                "wrist/color/image_raw": messages.to_image(header, view.rgb, "rgb8"),
                "wrist/depth/image_raw": messages.to_image(header, view.depth_m, "32FC1"),
                "wrist/segmentation": messages.to_image(header, view.labels, "mono16"),
                "wrist/camera_info": messages.to_camera_info(header, view.camera),
                "wrist/pose": messages.to_pose_stamped(header, view.T_base_camera),
            }
            for n, (topic, message) in enumerate(sent.items()):
                package = "geometry_msgs" if isinstance(message, PoseStamped) else "sensor_msgs"
                if topic not in connections:
                    connections[topic] = bag.add_connection(
                        (renamed or {}).get(topic, f"/lab/{topic}"),
                        f"{package}/msg/{type(message).__name__}",
                        typestore=store,
                    )
                bag.write(connections[topic], 10**8 * i + n, serialize_message(message))


def run(folder, *options):
    out = folder.parent / "scene.safetensors"
    status = main(["reconstruct", str(folder), "-o", str(out), "--workers", "1", *options])
    return Scene.load(out) if status == 0 else status


def assert_boxes(scene, in_own_frames):
    assert scene.table_z_m == pytest.approx(0, abs=5e-4)
    for model, pose in zip(scene.objects.values(), POSES, strict=True):
        points = (
            model.centres
            if in_own_frames
            else transform(np.linalg.inv(pose) @ model.T_base_object, model.centres)
        )
        assert np.median(np.abs(box_distance_m(points))) < 4e-4


def test_nerfstudio_as_a_windows_user_saves_it_and_then_as_ply(views, tmp_path):
    write_nerfstudio(folder := tmp_path / "my cäpture", views)
    file = folder / "transforms.json"
    file.write_text(file.read_text().replace("/", "\\\\").replace(",", ",\r\n"), "utf-8-sig")
    save(folder / "masks/0.png", np.dstack([views[0].labels] * 3))
    assert_boxes(scene := run(folder), in_own_frames=False)
    assert main(["export", str(tmp_path / "scene.safetensors"), "-o", str(tmp_path / "ply")]) == 0
    ply = trimesh.load(tmp_path / "ply/object_2.ply").metadata["_ply_raw"]["vertex"]["data"]
    model = scene.objects["object_2"]
    R = Rotation.from_quat(np.column_stack([ply[f"rot_{i}"] for i in (1, 2, 3, 0)])).as_matrix()
    np.testing.assert_allclose(
        R[:, :, 1] * np.exp(ply["scale_1"])[:, None], model.axes_v, atol=1e-6
    )
    np.testing.assert_allclose(0.5 + 0.282095 * ply["f_dc_0"], model.rgb[:, 0], atol=1e-5)
    np.testing.assert_allclose(1 / (1 + np.exp(-ply["opacity"])), model.opacities, atol=1e-5)
    np.testing.assert_array_equal(ply["z"], model.centres[:, 2])


def test_bop_keeps_the_models_frames(views, tmp_path):
    write_bop(tmp_path / "000001", views)
    scene = run(tmp_path / "000001")
    assert list(scene.objects) == ["obj_000005", "obj_000005_2"]
    assert_boxes(scene, in_own_frames=True)


def test_a_capture_whose_world_is_not_level_gets_the_tables_frame(views, tmp_path):
    askew = np.eye(4)
    askew[:3, :3] = Rotation.from_rotvec([1.0, 2.0, 0.3]).as_matrix()
    write_nerfstudio(tmp_path / "askew", [view.rebased(askew) for view in views])
    for model in run(tmp_path / "askew").objects.values():
        heights_m = transform(model.T_base_object, model.centres)[:, 2]
        assert np.quantile(heights_m, [0.7, 0.95]) == pytest.approx(0.04, abs=0.001)


def test_bop_without_a_world_frame(views, tmp_path):
    write_bop(tmp_path / "000001", views, with_world=False)
    scene = run(tmp_path / "000001")
    assert scene.table_z_m == pytest.approx(-0.02, abs=5e-4)


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_a_bag(views, tmp_path, storage):
    warming_up = replace(views[0], depth_m=0 * views[0].depth_m)
    write_bag(tmp_path / "bag", [warming_up, *views], storage)
    assert_boxes(run(tmp_path / "bag"), in_own_frames=True)


def test_a_bag_of_a_labs_own_topics(views, tmp_path, capsys):
    renamed = {"wrist/depth/image_raw": "/d435/aligned", "wrist/segmentation": "/sam/labels"}
    write_bag(tmp_path / "bag", views, renamed=renamed)
    assert run(tmp_path / "bag") == 2
    assert "--params-file" in capsys.readouterr().err
    parameters = {"cameras": ["wrist"], "lab": {"topics": renamed}}
    (file := tmp_path / "lab.yaml").write_text(json.dumps({"/**": {"ros__parameters": parameters}}))
    assert_boxes(run(tmp_path / "bag", "--params-file", str(file)), in_own_frames=True)


def edit_frame(folder, **changes):
    content = json.loads((folder / "transforms.json").read_text())
    content["frames"][2] |= changes
    (folder / "transforms.json").write_text(json.dumps(content))


def blank_masks(folder):
    for file in folder.glob("mask_visib/*_000001.png"):
        save(file, np.zeros((256, 256), np.uint8))


@pytest.mark.parametrize(
    ("write", "spoil", "words"),
    [
        (write_nerfstudio, lambda f: (f / "depth/3.png").unlink(), ["depth/3.png", "No such file"]),
        (
            write_nerfstudio,
            lambda f: (f / "images/1.png").write_text("x"),
            ["images/1.png", "cannot identify"],
        ),
        (
            write_nerfstudio,
            lambda f: save(f / "masks/1.png", np.ones((9, 8), np.uint8)),
            ["masks/1.png", "8 x 9", "256 x 256"],
        ),
        (
            write_nerfstudio,
            lambda f: save(f / "depth/1.png", np.full((256, 256), 4000, np.uint16)),
            ["depth/1.png", "unit"],
        ),
        (
            write_nerfstudio,
            lambda f: edit_frame(f, transform_matrix=np.diag([2, 2, 2, 1]).tolist()),
            ["transforms.json, frame 2", "not rigid"],
        ),
        (
            write_nerfstudio,
            lambda f: edit_frame(f, fl_x="wide"),
            ["transforms.json, frame 2", "fl_x"],
        ),
        (
            write_nerfstudio,
            lambda f: (f / "transforms.json").write_text("{"),
            ["transforms.json", "line 1"],
        ),
        (write_bop, blank_masks, ["capture", "nothing of obj_000005_2"]),
        (
            write_bop,
            lambda f: (f / "scene_gt.json").write_text("{}"),
            ["scene_gt.json", "lacks image 0"],
        ),
        (write_bop, lambda f: shutil.rmtree(f / "rgb"), ["rgb/000000.png", "No such file"]),
        (write_bag, lambda f: next(f.glob("*.mcap")).write_text("x"), ["capture"]),
        (
            lambda f, views: write_bag(f, [replace(v, depth_m=1000 * v.depth_m) for v in views]),
            str,
            ["/lab/wrist", "unit"],
        ),
    ],
)
def test_a_fault_is_named_with_its_file(views, tmp_path, capsys, write, spoil, words):
    write(tmp_path / "capture", views)
    spoil(tmp_path / "capture")
    assert run(tmp_path / "capture") == 2
    message = capsys.readouterr().err
    assert [word for word in words if word not in message] == [], message


def test_nothing_but_a_scene_is_overwritten(views, tmp_path):
    write_nerfstudio(tmp_path / "capture", views)
    (tmp_path / "scene.safetensors").write_text("precious")
    assert run(tmp_path / "capture") == 2
    assert (tmp_path / "scene.safetensors").read_text() == "precious"


def test_undistortion_agrees_with_opencv(views):
    view, distortion = views[0], (-0.2, 0.05, 0.01, -0.02, 0.01)
    c = view.camera
    K = np.array([[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]])
    maps = cv2.initUndistortRectifyMap(K, np.array(distortion), None, K, (256, 256), cv2.CV_32FC1)
    expected = cv2.remap(view.depth_m, *maps, cv2.INTER_NEAREST)
    assert (
        (undistorted(view, distortion).depth_m == expected).mean()
        > 0.999
        > (view.depth_m == expected).mean()
    )
