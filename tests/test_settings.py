import contextlib

import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from mrogwm_core.errors import InputError
from mrogwm_core.resources import shipped
from mrogwm_ros.graph import GraphOptions
from mrogwm_ros.settings import Settings, load_settings

CLEAN = """/**:
  ros__parameters:
    planner:
      rollouts: 64
    workspace:
      min_m: [0.3, -1.0, 0.001]
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    file = tmp_path_factory.mktemp("settings") / "mine.yaml"

    def load(text, encoding="utf-8", **parameters):
        file.write_bytes(text.encode(encoding))
        return load_settings({"params_file": str(file), **parameters})

    return load


def test_the_shipped_file_states_the_defaults():
    file = str(shipped("config") / "default.yaml")
    assert load_settings({"params_file": file}) == Settings(params_file=file)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("-1.0", "-1").replace("0.001", "1e-3").replace("64", "64.0"), "utf-8"),
        ("planner.rollouts: 64\nworkspace: {min_m: [0.3, -1, 0.001]}\ntool:\n", "utf-8"),
    ],
)
def test_a_file_as_people_save_it_means_the_same(load, text, encoding):
    assert load(CLEAN).planner.rollouts == 64
    assert load(text, encoding) == load(CLEAN)


def test_parameters_override_the_file_key_by_key(load):
    planner = load(CLEAN, **{"planner.elites": 4}).planner
    assert (planner.rollouts, planner.elites) == (64, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("planner: {rollout: 3}", "no setting planner.rollout;"),
        ("planner: {rollouts: many}", "planner.rollouts"),
        ("tool: {}\nscene: {views: true}", "scene.views must be a number"),
        ("workspace: {reach_m: }", "workspace.reach_m"),
        ("workspace: {min_m: [0.3, 0.0]}", "workspace.min_m"),
        ("control: {arm_timeout_s: .nan}", "control.arm_timeout_s"),
        ("objects: {a: 1, b: 1}", "its own label"),
        ("objects: {a-b: 1, a_b: 2}", "both become objects.a_b"),
        ("cameras: [my eye]", "'my eye' cannot be part of a topic"),
        ("controller: {ros__parameters: {seed: 1}}", r"under /\*\*"),
        ("tracker: true", "an argument of the launch"),
        ("rules: {keep_out: {vase: [0.7, 0.2, 0.6, 0.3]}}", "rules.keep_out.vase must be"),
        ("rules: {keep_out: {vase: [700, 200, 800, 300]}}", "in metres"),
        ("planner: {preset: best}", "planner.preset"),
        ("lab: {topics: {arm/poses: /x}}", "'arm/poses' is none of ours"),
        ("lab: {topics: {arm/pose: /my robot}}", "not the name of a topic"),
        ("lab: {frames: {eye: [1, 0, 0, 0, 0, 0]}}", "lab.frames.eye: give x, y, z, qx"),
        ("lab: {frames: {eye: [900, 0, 400, 0, 0, 0, 1]}}", "in metres"),
        ("lab: {object_frames: {mug: tag}}", "'mug', which is not in objects"),
        ("robot_address: 10.0.0.2", "an argument of the launch"),
        ("control: {max_acceleration_m_s2: 0.1}", "at least 1"),
        ("cameras: wrist", "cameras: .* list"),
        ("seed: 1\nseed: 2", "duplicate key"),
        ("a: &a {b: *a}", "mine.yaml"),
        ("#" * 200_000, "bytes long"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


@pytest.mark.parametrize("file", sorted(shipped("config").glob("*.yaml")), ids=lambda f: f.name)
def test_the_shipped_files_load_and_a_simulation_ignores_their_topics(file):
    assert load_settings({"params_file": str(file)}).params_file
    assert not load_settings({"params_file": str(file), "sim": True}).lab.topics


def test_names_that_no_topic_can_hold_are_made_legal_everywhere(load):
    text = """objects: {003_cracker_box: 1, 065-f_cups: 2, théière: 3}
rules: {leave: [065-f_cups]}
lab:
  topics: {objects/003_cracker_box/pose: /mocap, camera/masks/théière: /mask}
  object_frames: {065-f_cups: tag}"""
    clean = text.replace("003", "object_003").replace("065-f", "object_065_f")
    assert load(text) == load(clean.replace("théière", "theiere"))


def test_a_file_s_dry_run_is_not_overruled_by_the_launch(load):
    assert load("dry_run: true", **GraphOptions(sim=False).parameters()).dry_run
    with pytest.raises(InputError, match="needs sim:=false"):
        load("", **GraphOptions(robot_address="127.0.0.1").parameters())


def test_a_tool_mesh_gives_the_stick_s_length_and_radius(load, tmp_path):
    stick = trimesh.creation.cylinder(0.006, segment=[(0, 0, 0), (0, 0, 0.21)])
    (stick + trimesh.creation.box((0.08, 0.08, 0.02))).export(file := tmp_path / "stick.STL")
    tool = load(f"tool_mesh: {file}").tool
    assert (tool.hand_to_tip_m, tool.stick_radius_m) == pytest.approx((0.21, 0.006), abs=1e-5)
    stick.apply_scale(1000).export(file)
    with pytest.raises(InputError, match="must be in metres"):
        load(f"tool_mesh: {file}")


KEYS = st.sampled_from(
    ["planner", "rollouts", "noise_m", "objects", "workspace", "min_m", "cameras", "seed", "a.b"]
)
VALUES = st.recursive(
    st.sampled_from(["1", "-1", ".inf", "x", "null", "true", "2027-01-04", "2027-13-45"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(KEYS, inner, max_size=2).map(
            lambda d: "{" + ", ".join(f"{k}: {v}" for k, v in d.items()) + "}"
        )
    ),
    max_leaves=5,
)


@given(KEYS, VALUES)
def test_any_yaml_gives_settings_or_a_message(load, key, value):
    with contextlib.suppress(InputError):
        assert isinstance(load(f"{key}: {value}"), Settings)
