"""From `mrogwm collect` to weights that the planner can load."""

import shutil

import numpy as np
import pytest
import torch
import trimesh

from mrogwm_cli.main import main
from mrogwm_core.dynamics import training
from mrogwm_core.dynamics.dataset import load_dataset, shard_paths
from mrogwm_core.dynamics.network import ContactNetwork, NetworkSize
from mrogwm_core.dynamics.samples import Samples
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import InputError
from mrogwm_core.resources import shipped
from mrogwm_core.scene.decoders import ShapeDecoders
from mrogwm_core.storage import Format


def collect(folder, *more):
    options = ["--scenes", "2", "--layouts", "3", "--pool", "validation", "--workers", "1"]
    return main(["collect", "--out", str(folder), *options, *more])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    assert collect(folder) == 0
    return folder


def test_a_collection_resumes_to_the_same_trajectories_and_refuses_another_seed(
    data, tmp_path, capsys
):
    copy = shutil.copytree(data, tmp_path / "copy")
    shard_paths(copy, 1)[0].unlink()
    assert collect(copy) == 0
    assert shard_paths(copy, 1)[0].read_bytes() == shard_paths(data, 1)[0].read_bytes()
    assert collect(copy, "--seed", "2") == 2
    assert "another seed" in capsys.readouterr().err


@pytest.mark.parametrize("option", [("--seed", "0"), ("--pool", "test")])
def test_the_reporting_seed_and_test_objects_are_never_collected(tmp_path, option):
    assert main(["collect", "--out", str(tmp_path), *option]) == 2
    assert not list(tmp_path.iterdir())


def test_training_learns(data, tmp_path):
    out, samples = tmp_path / "mine.safetensors", Samples(load_dataset(data))
    assert main(["train", "--data", str(data), "--out", str(out), "--steps", "150"]) == 0
    at_rest = training.step_errors(ContactNetwork(NetworkSize()), samples)
    assert (
        training.step_errors(load_network(str(out)), samples)["shift_mm"] < at_rest["shift_mm"] / 3
    )


def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    def train(name):
        training.train_network(
            data, None, tmp_path / name, training.TrainingSettings(12, 32), "cpu"
        )
        return load_network(str(tmp_path / name)).state_dict()

    def die_at_step_7(self, batches):
        if self.step == 7:
            raise KeyboardInterrupt
        return learn(self, batches)

    learn, whole = training.Training._learn, train("whole.safetensors")
    monkeypatch.setattr(training, "_CHECKPOINT_STEPS", 5)
    with monkeypatch.context() as patch:
        patch.setattr(training.Training, "_learn", die_at_step_7)
        with pytest.raises(KeyboardInterrupt):
            train("cut.safetensors")
    assert (tmp_path / "cut.checkpoint").exists()
    torch.testing.assert_close(train("cut.safetensors"), whole, rtol=0, atol=0)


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
                file, a | {"head.bias": np.full(6, np.nan)}, **h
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
