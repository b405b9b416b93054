"""All settings of the graph, from a YAML file and from ROS parameters."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from mrogwm_core.control.goals import Task
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.settings import ControlSettings
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_core.scene.settings import MAX_OBJECTS, SceneSettings
from mrogwm_core.scene.views import BACKGROUND, default_name
from mrogwm_ros import topics
from mrogwm_ros.lab import ArmSettings, Lab, tool_from_mesh

_MAX_FILE_BYTES = 100_000
_MAX_KEYS = 1000
_NAMING = re.compile(
    r"(objects\.|lab\.object_\w+\.|lab\.topics\.(?:objects|\w+/masks)/)([^/]+)(/\w+|)"
)
_SIM_ARM_TIMEOUT_S = 0.25  # the bridge shares its cores with everything else
_LAUNCH_ONLY = (
    "task",
    "sim",
    "robot_address",
    "tracker",
    "use_sim_time",
    "pause_clock",
    "exit_when_done",
    "seed",
)


@dataclass(frozen=True)
class SimSettings:
    pool: str = "test"
    objects: str = ""  # a folder of meshes, in place of the pool
    demo_goal: bool = True
    rig: Literal["orbit", "fixed"] = "orbit"  # one perfect moving camera, or two noisy fixed ones
    renderer: Literal["rays", "maniskill"] = "rays"


@dataclass(frozen=True)
class Settings:
    model: str = "contact"
    device: str = "auto"
    seed: int = 0
    base_frame: str = "panda_link0"
    cameras: tuple[str, ...] = ("camera",)
    objects: dict[str, int] = field(default_factory=dict)  # names and mask labels
    tool: Tool = Tool()
    tool_mesh: str = ""
    arm: ArmSettings = ArmSettings()
    lab: Lab = field(default_factory=Lab)
    workspace: Workspace = Workspace()
    rules: Rules = field(default_factory=Rules)
    scene: SceneSettings = SceneSettings()
    planner: PlannerSettings = PlannerSettings()
    control: ControlSettings = ControlSettings()
    simulator: SimSettings = SimSettings()
    task: Task = "push"  # of the simulator's demo
    params_file: str = ""
    video: str = ""
    sim: bool = False
    robot_address: str = ""
    dry_run: bool = False
    tracker: bool = False
    exit_when_done: bool = False
    use_sim_time: bool = False
    pause_clock: bool = False

    def __post_init__(self) -> None:
        require(self.seed >= 0, "seed must not be negative.")
        require(
            0 < len(set(self.cameras)) == len(self.cameras),
            "cameras must list one or more different names.",
        )
        for name in (*self.cameras, *self.objects):
            require(
                topics.is_token(name),
                f"'{name}' cannot be part of a topic: start with a letter, and use only letters, "
                "digits and single underscores.",
            )
        labels = [*self.objects.values(), *set(self.scene.robot_labels), BACKGROUND]
        require(
            len(set(labels)) == len(labels),
            "Each object needs its own label, and not 0 or the robot's.",
        )
        require(len(self.objects) <= MAX_OBJECTS, f"objects must list at most {MAX_OBJECTS}.")
        self.lab.require_names(self.cameras, self.objects)
        require(not (self.sim and self.robot_address), "robot_address needs sim:=false.")
        own = self.arm.flange_to_frame_m is None and not self.arm.hand_yaw_deg
        own &= not any(key.startswith("arm/") for key in self.lab.topics)
        require(
            own or not self.robot_address,
            "franka_driver has the arm's topics and the tip's pose as they are, so with "
            "robot_address, lab.topics must not name arm/..., nor arm set a frame.",
        )

    def mask_labels(self, camera: str) -> dict[str, int]:
        """Of the objects for which this camera has a mask each, in place of one label image."""
        return {
            name: label
            for name, label in self.objects.items()
            if topics.OBJECT_MASK.format(camera, name) in self.lab.topics
        }

    def knows_object(self, name: str) -> bool:
        return self.object_name(self._label(name)) == name

    def object_name(self, label: int) -> str | None:
        """None if this mask label is no object's."""
        if self.objects:
            return next((name for name, own in self.objects.items() if own == label), None)
        return (
            None if label <= BACKGROUND or label in self.scene.robot_labels else default_name(label)
        )

    def object_label(self, name: str) -> int:
        require(self.knows_object(name), f"the settings give {name} no mask label")
        return self._label(name)

    def _label(self, name: str) -> int:
        digits = name.rpartition("_")[2][:10]
        return self.objects.get(name, int(digits) if digits.isdecimal() else BACKGROUND)


def load_settings(parameters: Mapping[str, Any]) -> Settings:
    """`parameters` have dotted names, and override those of the `params_file` that they name."""
    file = parameters.get("params_file")
    try:
        given = {**(_read(Path(str(file)).expanduser()) if file else {}), **parameters}
        given = _with_legal_names(given)
        settings = TypeAdapter(Settings).validate_python(_nested(given), extra="forbid")
        for name, value in flattened(asdict(settings)):
            # pydantic would take `true` for 1.
            mistaken = isinstance(given.get(name), bool) and not isinstance(value, bool)
            require(not mistaken, f"{name} must be a number.")
        if settings.tool_mesh:
            mesh = Path(str(file or "")).expanduser().parent / Path(settings.tool_mesh).expanduser()
            settings = replace(settings, tool=tool_from_mesh(mesh))
        return _simulated(settings, "control.arm_timeout_s" in given) if settings.sim else settings
    except ValidationError as error:
        cause = " ".join(map(_explain, error.errors()[:5]))
    except (YAMLError, ValueError, RecursionError) as error:
        cause = str(error)
    raise InputError(f"{file or 'The parameters'}: {cause}")


def _simulated(settings: Settings, has_timeout: bool) -> Settings:
    """Without the lab's topics, so that a lab's file with sim:=true cannot reach its arm."""
    control = (
        settings.control
        if has_timeout
        else replace(settings.control, arm_timeout_s=_SIM_ARM_TIMEOUT_S)
    )
    return replace(settings, lab=Lab(), arm=ArmSettings(settings.arm.command), control=control)


def flattened(section: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _with_legal_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """Of objects, wherever they are named."""
    legal: dict[str, Any] = {}
    for key, value in given.items():
        if match := _NAMING.fullmatch(key):
            key = f"{match[1]}{topics.to_token(match[2])}{match[3]}"
        elif key == "rules.leave" and isinstance(value, list):
            value = [topics.to_token(str(name)) for name in value]
        require(key not in legal, f"two names both become {key} in topics.")
        legal[key] = value
    return legal


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        *groups, key = name.split(".")
        section = nested
        for group in groups:
            section = section.setdefault(group, {})
            require(isinstance(section, dict), f"{group} is given both a value and keys.")
        section[key] = value
    return nested


def _read(file: Path) -> dict[str, Any]:
    require(file.is_file(), "there is no such file.")
    require(file.stat().st_size <= _MAX_FILE_BYTES, f"it is over {_MAX_FILE_BYTES} bytes long.")
    document = YAML(typ="safe", pure=True).load(file) or {}
    require(isinstance(document, dict), "it must hold keys and values.")
    sections = {
        "",
        "rules.keep_out",
        *(f"lab.{name}" for name in asdict(Lab())),
        *(name for name, value in asdict(Settings()).items() if isinstance(value, dict)),
    }
    settings = {}
    for count, (name, value) in enumerate(flattened(document)):
        require(count < _MAX_KEYS, f"it holds over {_MAX_KEYS} keys.")
        name = name.removeprefix("/**.ros__parameters").removeprefix(".")
        require(
            "ros__parameters" not in name, "the nodes share their settings, so put them under /**."
        )
        if name not in sections or value not in (None, {}):  # all of a section may be commented out
            settings[name] = value
    for name in _LAUNCH_ONLY:
        require(
            name not in settings, f"{name} is an argument of the launch, and has no effect here."
        )
    return settings


def _explain(error: Mapping[str, Any]) -> str:
    name = ".".join(map(str, error["loc"]))
    if error["type"] == "unexpected_keyword_argument":
        return f"there is no setting {name}; config/default.yaml lists them."
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return f"{name}: {error['msg'].replace('tuple', 'list')}."
