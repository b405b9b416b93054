import re
from pathlib import Path

import numpy as np

from solids import box_scene

ROOT = Path(__file__).parents[1]


def test_the_prediction_example_runs(tmp_path, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)
    box_scene([(0.6, 0.0)]).save(Path("data/validation/scenes/00000.safetensors"))
    exec(example, {})
    x, _, z = np.array(capsys.readouterr().out.strip("[]\n").split(), float)
    assert x > 0.64
    assert abs(z - 0.02) < 0.005


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "models/README.md"]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
