"""From `mrogwm collect` to weights that the planner can load."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mrogwm_cli.main import main
from mrogwm_core.dynamics.dataset import load_dataset, shard_paths
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import InputError
from mrogwm_core.resources import shipped
from mrogwm_core.scene.decoders import ShapeDecoders
from mrogwm_core.scene.model import Scene
from mrogwm_core.storage import Format

COLLECT = ["collect", "--scenes", "2", "--layouts", "3", "--pool", "validation", "--workers", "1"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
TORCHRUN += ["--standalone", "--local-addr", "localhost"]
# Given a number and a command, dies half way through writing that one of its files.
KILLED = """
import os, pathlib, sys
from mrogwm_cli.main import main
sync, files = os.fsync, []
def sync_or_die(file):
    if pathlib.Path(file.name).is_relative_to(sys.argv[-1].removesuffix("/cut.safetensors")):
        files.append(file)
    if len(files) == int(sys.argv[1]):
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), 9)
    sync(file)
os.fsync = sync_or_die
main(sys.argv[2:])
"""


# Ray's API server is left out: it asks cloud metadata hosts where it runs, whatever the settings.
RAY_HEAD = """
import sys, unittest.mock, ray
with unittest.mock.patch("ray._private.node.Node.start_api_server"):
    cluster = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=10**8)
print(cluster.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


def collect(folder, *more):
    return main([*COLLECT, "--out", str(folder), *more])


def kill_while_writing(file_number, *command):
    run = subprocess.run([sys.executable, "-c", KILLED, str(file_number), *map(str, command)])
    assert run.returncode == -signal.SIGKILL


def scalars(logs, name):
    return [event.value for event in EventAccumulator(str(logs)).Reload().Scalars(name)]


def shards(folder):
    return [path.read_bytes() for index in range(2) for path in shard_paths(folder, index)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    assert collect(folder) == 0
    return folder


@pytest.fixture
def ray_address(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps it on loopback
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", RAY_HEAD], text=True, **pipes) as head:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address


def test_a_collection_killed_mid_write_resumes_to_the_same_shards(data, tmp_path, capsys):
    kill_while_writing(4, *COLLECT, "--out", tmp_path)
    assert len(load_dataset(tmp_path)) == 1
    first = shard_paths(tmp_path, 0)[0].stat().st_mtime_ns
    assert collect(tmp_path) == 0
    assert shards(tmp_path) == shards(data)
    assert shard_paths(tmp_path, 0)[0].stat().st_mtime_ns == first
    assert collect(tmp_path, "--seed", "2") == 2
    assert "another seed" in capsys.readouterr().err


def test_two_ray_workers_give_the_local_shards(data, tmp_path, ray_address):
    assert collect(tmp_path, "--ray-address", ray_address) == 0
    assert shards(tmp_path) == shards(data)


@pytest.mark.parametrize("option", [("--seed", "0"), ("--pool", "test"), ("--dataset", "YCB")])
def test_the_reporting_seed_and_test_objects_are_never_collected(tmp_path, option):
    assert main(["collect", "--out", str(tmp_path), *option]) == 2
    assert not list(tmp_path.iterdir())


def test_training_learns_and_logs_its_curves(data, tmp_path, capsys):
    out = tmp_path / "mine.safetensors"
    options = ["--validation", str(data), "--steps", "150", "--batch", "256"]
    assert main(["train", "--data", str(data), "--out", str(out), *options]) == 0
    card = json.loads(capsys.readouterr().out.rpartition("Use the")[0])
    before, after = (card[key]["0.4"]["pos_median"] for key in ("validation_before", "validation"))
    assert after < before / 3
    logged = scalars(tmp_path / "mine.logs", "validation_0.4_s/pos_median")
    assert logged == pytest.approx([before, after])


def test_a_run_killed_mid_write_resumes_to_the_same_weights(data, tmp_path, capsys):
    whole, cut = tmp_path / "whole.safetensors", tmp_path / "cut.safetensors"
    command = ["train", "--data", str(data), "--steps", "410", "--batch", "8", "--out"]
    assert main([*command, str(whole)]) == 0
    kill_while_writing(2, *command, cut)
    assert Format("mrogwm checkpoint", 1).read(tmp_path / "cut.checkpoint")[1]["step"] == 200
    assert main([*command, str(cut), "--seed", "2"]) == 2
    assert "other data or settings" in capsys.readouterr().err
    assert main([*command, str(cut)]) == 0
    weights = (load_network(file).state_dict() for file in (cut, whole))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("model", ["contact", "transformer"])
def test_two_torchrun_processes_give_the_gradients_of_one(data, tmp_path, model):
    command = ["train", "--data", str(data), "--init", model, "--steps", "1", "--batch", "16"]
    command += ["--chunk", "4", "--out"]
    assert main([*command, str(tmp_path / "1.safetensors")]) == 0
    subprocess.run(
        [*TORCHRUN, "-m", "mrogwm_cli", *command, tmp_path / "2.safetensors"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
    )
    # After one step, Adam's mean is a tenth of the gradient.
    one, two = (Format("mrogwm checkpoint", 1).read(tmp_path / f"{n}.checkpoint")[0] for n in "12")
    losses = [scalars(tmp_path / f"{n}.logs", "training/loss") for n in "12"]
    assert losses[1] == pytest.approx(losses[0], rel=1e-5)  # clipping would hide a wrong scale
    means = [name for name in one if name.endswith("exp_avg")]
    assert max(np.abs(one[name]).max() for name in means) > 1e-3
    for name in means:
        np.testing.assert_allclose(two[name], one[name], atol=1e-7)
    assert Format("mrogwm weights", 1).read(tmp_path / "2.safetensors")[1]["card"]["processes"] == 2


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file, *_: file.write_bytes(file.read_bytes()[:-9]), "cut short"),
        (lambda f, a, h: Format("mrogwm trajectories", 2).write(f, a, **h), "format version 2"),
        (
            lambda f, a, h: Format("mrogwm trajectories", 1).write(f, a, **h | {"dt_s": 0.1}),
            "0.1 s steps",
        ),
    ],
)
def test_a_bad_shard_is_refused_by_name(data, tmp_path, spoil, cause):
    file, _ = shard_paths(copy := shutil.copytree(data, tmp_path / "copy"), 1)
    spoil(file, *Format("mrogwm trajectories", 1).read(file))
    with pytest.raises(InputError, match=f"00001.safetensors.*{cause}"):
        load_dataset(copy)


def test_other_scans_of_the_same_pushes_are_other_data_and_get_splatted_anew(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "copy")
    command = ["train", "--data", str(copy), "--steps", "1", "--out", f"{tmp_path}/a.safetensors"]
    assert main(command) == 0
    scene = Scene.load(file := shard_paths(copy, 0)[1])
    shrunk = {name: replace(m, centres=0.9 * m.centres) for name, m in scene.objects.items()}
    replace(scene, objects=shrunk, decoders="older").save(file)
    with pytest.raises(InputError, match="other splat decoders"):
        WorldModel.load("transformer", Scene.load(file))
    replace(scene, objects=shrunk).save(file)
    assert main(command) == 2
    replace(scene, decoders="older").save(file)
    assert collect(copy) == 0
    assert shards(copy) == shards(data)


def test_training_never_overwrites_other_weights(data, tmp_path):
    (out := tmp_path / "mine.safetensors").write_text("precious")
    assert main(["train", "--data", str(data), "--out", str(out), "--steps", "1"]) == 2
    assert out.read_text() == "precious"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file, *_: file.unlink(), "no weights file"),
        (lambda file, *_: file.write_bytes(file.read_bytes()[:-9]), "cut short"),
        (lambda file, a, h: Format("mrogwm weights", 2).write(file, a, **h), "format version 2"),
        (lambda file, a, h: Format("mrogwm scene", 1).write(file, a, **h), "holds mrogwm scene"),
        (
            lambda file, a, h: Format("mrogwm weights", 1).write(file, a, **h | {"dt_s": 0.1}),
            "0.1 s steps",
        ),
        (
            lambda file, a, h: Format("mrogwm weights", 1).write(
                file, a | {"head.bias": np.full(8, np.nan)}, **h
            ),
            "NaN",
        ),
    ],
)
def test_bad_weights_are_refused_by_name(tmp_path, spoil, cause):
    file = shutil.copy(shipped("models") / "contact.safetensors", tmp_path / "bad.safetensors")
    spoil(file, *Format("mrogwm weights", 1).read(file))
    with pytest.raises(InputError, match=f"(?=.*bad.safetensors).*{cause}"):
        load_network(str(file))


def test_decoder_training_changes_the_decoders(tmp_path):
    trimesh.creation.box((0.03, 0.02, 0.02)).export(tmp_path / "box.stl")
    out = tmp_path / "decoders.safetensors"
    assert (
        main(["train", "decoders", "--rounds", "1", "--objects", str(tmp_path), "--out", str(out)])
        == 0
    )
    for trained, fresh in zip(
        ShapeDecoders.load(out).children(), ShapeDecoders().children(), strict=True
    ):
        assert 0.01 < (trained[2].weight - fresh[2].weight).abs().max() < 3
