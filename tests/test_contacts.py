"""The compiled search, against closed forms and a search with no tables or culling."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.dynamics import contacts
from mrogwm_core.dynamics.contact.features import support
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.geometry.poses import invert, make_pose, transform, yaw_pose
from mrogwm_core.geometry.tool import Tool

from solids import HALF_M, box_distance_m, resting_history


@pytest.fixture(scope="module")
def bodies(network, row_of_boxes):
    return WorldModel(network, row_of_boxes).bodies


def search(bodies, poses, tip, move, before=None):
    scratch, poses = contacts.make_scratch(len(poses)), np.array(poses, np.float32)
    before = poses if before is None else np.array(before, np.float32)
    tool = len(bodies.centroids) - 1
    count = contacts.find_contacts(
        bodies, np.arange(len(poses)), before, poses, tool, tuple(tip), tuple(move), scratch
    )
    return scratch.hops, scratch.pairs[:count], scratch.contacts[:count]


def test_gaps_are_the_boxs_distances(bodies):
    points = np.random.default_rng(0).uniform((-0.05, -0.05, -0.015), (0.05, 0.05, 0.04), (2000, 3))
    points = points[box_distance_m(points) > -0.004]
    errors_m = [contacts.smooth_gap(bodies, 0, tuple(p))[0] for p in points] - box_distance_m(
        points
    )
    assert np.median(np.abs(errors_m)) < 2e-4
    assert np.abs(errors_m).max() < 2e-3


def test_mass_properties_and_supports_are_the_boxs(bodies):
    np.testing.assert_allclose(bodies.centroids[0], 0, atol=2e-3)
    np.testing.assert_allclose(np.diag(bodies.moments[0]), HALF_M**2 / 3, rtol=0.2)
    for direction in Rotation.random(200, 0).apply([1, 0, 0]):
        reach_m = np.dot(support(bodies, 0, tuple(direction)), direction)
        assert reach_m == pytest.approx(np.abs(direction) @ HALF_M, abs=2e-3)


@given(st.integers(0, 2**32))
def test_the_tool_touches_what_a_plain_search_says_it_does(bodies, seed):
    rng = np.random.default_rng(seed)
    pose = yaw_pose(rng.uniform(0, 7), np.array([0.6, 0.0, HALF_M[2]]))
    tip = rng.uniform((0.54, -0.06, 0.003), (0.66, 0.06, 0.055))
    move = rng.uniform(-0.006, 0.006, 3)
    spheres = Tool().spheres()
    centres = transform(make_pose(R_BASE_TOOL_DOWN, tip), spheres[:, :3])
    gaps_m = [
        (box_distance_m(transform(invert(pose), centres + s * move)) - spheres[:, 3]).min()
        for s in (0, 0.5, 1)
    ]
    hops, _, found = search(bodies, [pose], tip, move)
    if abs(min(gaps_m) - contacts.TOOL_REACH_M) > 0.002:
        assert (hops[0] == 0) == (min(gaps_m) < contacts.TOOL_REACH_M)
    if len(found) and gaps_m[0] > 0:
        assert np.abs(box_distance_m(transform(invert(pose), found[:, :3]))).max() < 0.002
        assert found[0, contacts.GAP] == pytest.approx(gaps_m[0], abs=0.004)


def test_activity_spreads_two_hops_from_the_tool(bodies, row_of_boxes):
    poses = resting_history(row_of_boxes)[0]
    hops, pairs, found = search(bodies, poses, (0.46, 0.0, 0.01), (0.01, 0.0, 0.0))
    assert hops.tolist() == [0, 1, 2, -1, -1, -1]
    assert {tuple(sorted(pair)) for pair in pairs.tolist()} == {(-1, 0), (0, 1), (1, 2)}
    np.testing.assert_allclose(found[0, 3:6], [1, 0, 0], atol=0.02)
    assert found[0, contacts.GAP] == pytest.approx(0.002, abs=3e-4)
    between = found[pairs[:, 1] >= 0]
    np.testing.assert_allclose(between[:, contacts.GAP], 0.004, atol=1.5e-3)


def test_an_object_that_still_moves_is_active_without_the_tool(bodies, row_of_boxes):
    before, now, _ = resting_history(row_of_boxes)
    now[5, 1, 3] += 0.002
    assert search(bodies, now, (0.3, 0.0, 0.3), (0.0, 0.0, 0.0), before)[0].tolist() == [-1] * 5 + [
        0
    ]
