import re
from pathlib import Path

import numpy as np
import pytest

from mrogwm_ros.settings import load_settings

from solids import box_scene

ROOT = Path(__file__).parents[1]


def block(page, language):
    (text,) = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    return text


@pytest.fixture
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    box_scene([(0.6, 0.0)]).save(Path("data/validation/scenes/00000.safetensors"))


@pytest.mark.usefixtures("in_a_project")
def test_the_planning_examples_run():
    exec(block("planning.md", "python"), names := {})
    assert names["plan"].pushed == "object_1"
    assert names["plan"].cost_shares["stay_low"] > 0
    Path("mine.yaml").write_text(block("planning.md", "yaml"))
    assert load_settings({"params_file": "mine.yaml"}).rules.regions["cable"].top_m == 0.02


@pytest.mark.usefixtures("in_a_project")
def test_the_prediction_example_runs(capsys):
    exec(block("../README.md", "python"), {})
    x, _, z = np.array(capsys.readouterr().out.strip("[]\n").split(), float)
    assert x > 0.64
    assert abs(z - 0.02) < 0.005


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "models/README.md"]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
