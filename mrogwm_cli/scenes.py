"""Commands that make and convert scenes."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from mrogwm_cli.options import CORES, Device, Preset, Workers, require_positive
from mrogwm_core.errors import InputError, require

if TYPE_CHECKING:
    from mrogwm_core.captures.files import Capture
    from mrogwm_ros.settings import Settings

Out = Annotated[Path, arg(aliases=["-o"])]


def reconstruct(
    capture: Positional[Path],
    out: Out,
    preset: Preset | None = None,
    views: int = 320,
    depth_unit_m: float = 0.001,
    params_file: Path | None = None,
    device: Device = "auto",
    workers: Workers = CORES,
) -> None:
    """Fit a Gaussian scene to a recorded capture.

    Example: mrogwm reconstruct my_capture -o scene.safetensors

    Args:
        capture: A BOP scene folder, a nerfstudio transforms.json or its folder, or a rosbag2.
        out: The scene's file, ending in .safetensors.
        views: Of a longer capture, this many are used, evenly spread.
        depth_unit_m: Of nerfstudio's depth images. The other formats state their own.
        params_file: The graph's YAML, for object names, a bag's topics, the tool and the fit.
    """
    import torch
    from tqdm import tqdm

    from mrogwm_core.captures.files import blaming
    from mrogwm_core.devices import splatting_device
    from mrogwm_core.scene.decoders import ShapeDecoders
    from mrogwm_core.scene.model import Scene
    from mrogwm_core.scene.reconstruction import Reconstruction
    from mrogwm_ros.settings import load_settings

    require_positive(views=views, workers=workers)
    require(
        out.suffix == ".safetensors",
        f"The scene's name must end in .safetensors, and {out} does not.",
    )
    if out.exists():
        Scene.load(out)  # only a scene may be replaced
    torch.set_num_threads(workers)
    settings = load_settings(
        {"params_file": str(params_file or ""), **({"scene.preset": preset} if preset else {})}
    )
    decoders = ShapeDecoders.load().to(splatting_device(device))
    (frames, labels, listed) = _read(capture, views, depth_unit_m, settings)
    with blaming(capture):
        job = Reconstruction(
            tqdm(frames, "Views", disable=None),
            labels,
            settings.tool,
            settings.scene,
            may_level=True,
            may_skip=not listed,
        )
    scene = job.fit(decoders)
    scene.save(out)
    if job.was_levelled:
        print("The table is not level in the capture's frame, so the scene's frame is the table's.")
    for name in labels.keys() - scene.objects.keys():
        print(f"{name} is left out: the views show next to nothing of it.")
    for name, model in scene.objects.items():
        print(
            "{}: {} Gaussians, at ({:.3f}, {:.3f}, {:.3f})".format(
                name, len(model.centres), *model.T_base_object[:3, 3]
            )
        )
    print(f"The table is at z = {scene.table_z_m:.3f}. The scene is at {out}.")


def export(scene: Positional[Path], out: Out) -> None:
    """Write each object of a scene as a PLY file for splat viewers.

    Example: mrogwm export scene.safetensors -o splats

    Args:
        scene: From `mrogwm reconstruct`.
        out: A folder.
    """
    from mrogwm_core.scene.model import Scene
    from mrogwm_core.scene.ply import write_ply

    objects = Scene.load(scene).objects
    stems = [re.sub(r"[^\w-]", "_", name) for name in objects]  # a name must not act as a path
    require(len(set(stems)) == len(stems), f"The names in {scene} would give two files one name.")
    for stem, model in zip(stems, objects.values(), strict=True):
        write_ply(out / f"{stem}.ply", model)
        print(out / f"{stem}.ply")


def _read(path: Path, views: int, depth_unit_m: float, settings: "Settings") -> "Capture":
    from mrogwm_core.captures.bop import read_bop
    from mrogwm_core.captures.nerfstudio import read_nerfstudio
    from mrogwm_ros.bags import read_bag

    require(path.exists(), f"There is no capture at {path}.")
    transforms = path if path.suffix.lower() == ".json" else path / "transforms.json"
    if (path / "scene_camera.json").is_file():
        return read_bop(path, views)
    if transforms.is_file():
        capture = read_nerfstudio(transforms, views, depth_unit_m, settings.object_name)
    elif (path / "metadata.yaml").is_file() or path.suffix in (".mcap", ".db3"):
        capture = read_bag(path, views, settings)
    else:
        raise InputError(
            f"{path} holds no scene_camera.json (BOP), transforms.json (nerfstudio) "
            "or metadata.yaml (rosbag2)."
        )
    return capture._replace(labels=settings.objects, listed=True) if settings.objects else capture
