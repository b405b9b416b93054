"""`mrogwm view` in a real headless browser."""

import io
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from mrogwm_cli.main import main
from mrogwm_sim.objects import mesh_files

from solids import box_scene

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
PATIENT = {"timeout": 120_000}


@pytest.fixture
def view():
    servers = []

    def start(*arguments):
        command = [sys.executable, "-m", "mrogwm_cli", "view", "--port", "18431", *arguments]
        servers.append(server := psutil.Popen(command, stdout=subprocess.PIPE, text=True))
        address = next(m[0] for line in server.stdout if (m := re.search(r"http://.*:\d+", line)))
        listening = [c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        page.goto(address)
        return page

    with sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page = browser.new_page(viewport={"width": 900, "height": 560})
        page.route(lambda url: "//127.0.0.1" not in url, lambda route: route.abort())
        page.set_default_timeout(PATIENT["timeout"])
        yield start
        for server in servers:
            server.kill()


@pytest.fixture
def banana(tmp_path):
    (folder := tmp_path / "meshes").mkdir()
    shutil.copy(mesh_files("validation")[2], folder)
    return str(folder)


def wait_for_colour(page, file, is_it):
    """Returns the columns and rows of the pixels that have it."""
    for _ in range(60):
        pixels = np.array(Image.open(io.BytesIO(page.screenshot(path=file))), int)[:, :560, :3]
        pixels[:, :100] = 255  # the page's own signs are there
        if (found := is_it(*pixels.transpose(2, 0, 1))).sum() > 30:
            return np.argwhere(found)[:, ::-1]
        page.wait_for_timeout(500)
    raise AssertionError(f"the colour is not in {file}")


def test_a_scene_s_gaussians_are_drawn_and_its_names_stay_text(view, tmp_path):
    scene = box_scene([(0.6, 0.0)])
    (model,) = scene.objects.values()
    name = "<img src=x onerror=\"document.title='ran'\">"
    replace(scene, objects={name: replace(model, rgb=model.rgb * (1, 0, 0))}).save(
        file := tmp_path / "scène 1.safetensors"
    )
    page = view(str(file))
    red = wait_for_colour(page, tmp_path / "scene.png", lambda r, g, b: (r > 200) & (g + b < 90))
    assert np.abs(red.mean(axis=0) - (450, 280)).max() < 30
    assert page.locator("img[src=x]").count() == 0


def test_the_slider_moves_through_a_recorded_episode(view, banana, tmp_path):
    file = str(tmp_path / "episode.safetensors")
    assert main(["demo", "--objects", banana, "--seed", "1", "--record", file]) == 0
    page = view(file)
    expect(page.locator("textarea").first).to_have_value(re.compile("^0.0 s, pushing"), **PATIENT)
    page.get_by_role("slider").focus()
    page.locator("input[value='0']").last.fill("30")
    expect(page.locator("textarea").first).to_have_value(re.compile("^3.0 s, pushing"), **PATIENT)
    wait_for_colour(page, tmp_path / "episode.png", lambda r, g, b: (r < 60) & (b > 200))


def test_dragging_the_marker_sets_a_new_goal(view, banana, tmp_path):
    page = view("--objects", banana, "--seed", "1")
    status = page.locator("textarea").first
    expect(status).to_have_value(re.compile("^succeeded"), **PATIENT)
    arrow = wait_for_colour(
        page, tmp_path / "live.png", lambda r, g, b: (r > 220) & (g < 70) & (b < 130)
    )
    x, y = np.median(arrow, axis=0).tolist()
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 30, y - 40, steps=3)
    page.mouse.up()
    expect(status).to_have_value(re.compile("^pushing"), **PATIENT)
