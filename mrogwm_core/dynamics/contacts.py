"""Which objects can move in a step, and where they touch the tool and each other."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from mrogwm_core.dynamics.bodies import Bodies
from mrogwm_core.dynamics.states import States
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.vectors import (
    Vec,
    add,
    column,
    compiled,
    dot,
    inlined,
    motion,
    norm,
    place,
    place_back,
    put,
    rotate,
    rotate_back,
    scale,
    sub,
    vec,
)

TOOL = -1  # in place of an object's index
RESTING = -1  # in place of a number of hops
TOOL_REACH_M = 0.005
NEIGHBOUR_REACH_M = 0.011
MAX_HOPS = 2
STILL_M, STILL_RAD = 0.0002, 0.005  # per step
TOOL_CONTACTS, PAIR_CONTACTS = 4, 3
CONTACTS_PER_OBJECT = 16  # on average: the room that is kept for them
_APART_M = 0.012
_SPREAD = 0.05  # the gap that a contact may trade for a metre's distance from those chosen
_MAX_CANDIDATES = 2048

# A contact's columns. The normal is the direction in which its first object is pushed.
POINT, NORMAL, GAP, END_GAP = 0, 3, 6, 7
# A candidate's columns: the probe, and how it ranks.
_CENTRE, _RADIUS, _END_GAP, _SCORE, _DISTANCE = 0, 3, 4, 5, 6

# The first cell's centre; cells a metre; the last indices; the first plane's place, and strides.
_Grid = tuple[Vec, float, Vec, tuple[int, int, int]]


class Scratch(NamedTuple):
    """What one state's search leaves behind."""

    hops: Int[np.ndarray, "objects"]  # from the tool, or from something that moves
    centroids: Float[np.ndarray, "objects 3"]
    motions: Float[np.ndarray, "objects 6"]  # of the last step: shift, then turn
    pairs: Int[np.ndarray, "contacts 2"]
    contacts: Float[np.ndarray, "contacts 8"]
    candidates: Float[np.ndarray, "candidates 7"]
    T_base_tip: Pose
    row_of: Int[np.ndarray, "objects"]  # among the network's inputs


def make_scratch(objects: int) -> Scratch:
    room = CONTACTS_PER_OBJECT * objects
    return Scratch(
        np.empty(objects, np.int64),
        np.empty((objects, 3)),
        np.empty((objects, 6)),
        np.empty((room, 2), np.int64),
        np.empty((room, 8)),
        np.empty((_MAX_CANDIDATES, 7)),
        np.eye(4, dtype=np.float32),
        np.empty(objects, np.int64),
    )


@inlined
def _span(counts: np.ndarray, i: int) -> tuple[int, int]:
    return (counts[i - 1] if i else 0), counts[i]


@inlined
def _grid(bodies: Bodies, body: int) -> _Grid:
    """As plain numbers, which stay in registers through a loop that writes to arrays."""
    shape = bodies.grid_shapes[body]
    last = shape[0] - 1.0, shape[1] - 1.0, shape[2] - 1.0
    strides = _span(bodies.cell_counts, body)[0], shape[1] * shape[2], shape[2]
    return vec(bodies.grids[body], 0), np.float64(bodies.grids[body, 3]), last, strides


@inlined
def _in_cells(grid: _Grid, p_body: Vec) -> Vec:
    return scale(sub(p_body, grid[0]), grid[1])


@inlined
def _plane(planes: np.ndarray, grid: _Grid, cell: Vec) -> tuple[Vec, float]:
    """Beyond the grid, its edge's planes give a lower bound on the gap."""
    _, _, last, (first, per_x, per_y) = grid
    x = int(max(0.0, min(cell[0] + 0.5, last[0])))
    y = int(max(0.0, min(cell[1] + 0.5, last[1])))
    z = int(max(0.0, min(cell[2] + 0.5, last[2])))
    plane = planes[np.uint64(first + x * per_x + y * per_y + z)]  # unsigned needs no wrapping
    return vec(plane, 0), plane[3]


@inlined
def _gap(planes: np.ndarray, grid: _Grid, p_body: Vec) -> tuple[float, Vec]:
    normal, offset_m = _plane(planes, grid, _in_cells(grid, p_body))
    return dot(normal, p_body) + offset_m, normal


@compiled
def smooth_gap(bodies: Bodies, body: int, p_body: Vec) -> tuple[float, Vec]:
    """The gap and outward normal, blended over the cells round a point that face the same way."""
    grid = _grid(bodies, body)
    nearest, cell = _gap(bodies.planes, grid, p_body)[1], _in_cells(grid, p_body)
    low = float(math.floor(cell[0])), float(math.floor(cell[1])), float(math.floor(cell[2]))
    total, gap_m, normal = 1e-12, 0.0, (0.0, 0.0, 0.0)
    for i in range(8):
        corner = add(low, (float(i >> 2), float(i >> 1 & 1), float(i & 1)))
        facing, offset_m = _plane(bodies.planes, grid, corner)
        if dot(facing, nearest) > 0:
            x, y, z = sub(cell, corner)
            weight = (1 - abs(x)) * (1 - abs(y)) * (1 - abs(z))
            total += weight
            gap_m += weight * (dot(facing, p_body) + offset_m)
            normal = add(normal, scale(facing, weight))
    return gap_m / total, scale(normal, 1 / (norm(normal) + 1e-12))


@inlined
def _spanned(origin: Vec, axes: tuple[Vec, Vec, Vec], row: np.ndarray) -> Vec:
    x, y, z = vec(row, 0)
    return add(add(origin, scale(axes[0], x)), add(scale(axes[1], y), scale(axes[2], z)))


@inlined
def _gather(
    bodies: Bodies,
    prober: int,
    T_base_prober: Pose,
    solid: int,
    T_base_solid: Pose,
    move_base: Vec,
    reach_m: float,
    candidates: np.ndarray,
    count: int,
) -> int:
    """Append the probes that come within reach of the solid as they move. Returns the new count."""
    half = rotate_back(T_base_solid, scale(move_base, 0.5))
    centroid, slack_m = vec(bodies.centroids[solid], 0), reach_m + norm(half)
    origin = place_back(T_base_solid, column(T_base_prober, 3))
    axes = (
        rotate_back(T_base_solid, column(T_base_prober, 0)),
        rotate_back(T_base_solid, column(T_base_prober, 1)),
        rotate_back(T_base_solid, column(T_base_prober, 2)),
    )
    outer_m = slack_m + bodies.sizes[solid, 0]
    apart = sub(add(_spanned(origin, axes, bodies.centroids[prober]), half), centroid)
    if norm(apart) > outer_m + bodies.sizes[prober, 0]:
        return count
    planes, grid = bodies.planes, _grid(bodies, solid)
    for c in range(*_span(bodies.cluster_counts, prober)):
        cluster = bodies.clusters[np.uint64(c)]
        middle = add(_spanned(origin, axes, cluster), half)
        apart = sub(middle, centroid)
        if dot(apart, apart) > (cluster[3] + outer_m) ** 2:
            continue
        if _gap(planes, grid, middle)[0] > cluster[3] + slack_m:
            continue
        for i in range(*_span(bodies.probe_counts, c)):
            probe = bodies.probes[np.uint64(i)]
            start, radius_m = _spanned(origin, axes, probe), probe[3]
            later_m = _gap(planes, grid, add(start, half))[0] - radius_m
            if later_m > slack_m:
                continue
            later_m = min(later_m, _gap(planes, grid, add(start, scale(half, 2.0)))[0] - radius_m)
            gap_m, normal = _gap(planes, grid, start)
            gap_m -= radius_m
            if min(gap_m, later_m) < reach_m and count < len(candidates):
                row = candidates[np.uint64(count)]
                put(row, _CENTRE, place(T_base_prober, vec(probe, 0)), 1.0)
                row[_RADIUS], row[_END_GAP] = radius_m, later_m
                row[_SCORE], row[_DISTANCE] = gap_m + dot(normal, half), 1.0
                count += 1
    return count


@compiled
def _choose(candidates: np.ndarray, count: int) -> int:
    """The closest candidate, favouring those far from earlier choices; -1 if none is left."""
    best, lowest = -1, 1e9
    for i in range(count):
        score = candidates[i, _SCORE] - _SPREAD * candidates[i, _DISTANCE]
        if score < lowest and candidates[i, _DISTANCE] > _APART_M:
            best, lowest = i, score
    if best >= 0:
        for i in range(count):
            distance_m = norm(sub(vec(candidates[i], _CENTRE), vec(candidates[best], _CENTRE)))
            candidates[i, _DISTANCE] = min(candidates[i, _DISTANCE], distance_m)
    return best


@compiled
def _record(
    bodies: Bodies,
    body_of: np.ndarray,
    T_base_objects: np.ndarray,
    scratch: Scratch,
    a: int,
    b: int,
    on_a: int,
    candidates: int,
    count: int,
) -> int:
    """Turn the best candidates into contacts. The first `on_a` are probes of b that lie near a."""
    for _ in range(min(TOOL_CONTACTS if b == TOOL else PAIR_CONTACTS, len(scratch.pairs) - count)):
        i = _choose(scratch.candidates, candidates)
        if i < 0:
            break
        solid, other = (a, b) if i < on_a else (b, a)
        centre = vec(scratch.candidates[i], _CENTRE)
        T_base_solid = T_base_objects[solid]
        gap_m, outward = smooth_gap(bodies, body_of[solid], place_back(T_base_solid, centre))
        outward, contact = rotate(T_base_solid, outward), scratch.contacts[count]
        put(contact, POINT, sub(centre, scale(outward, gap_m)), 1.0)
        put(contact, NORMAL, outward, -1.0)
        contact[GAP] = gap_m - scratch.candidates[i, _RADIUS]
        contact[END_GAP] = scratch.candidates[i, _END_GAP]
        scratch.pairs[count, 0], scratch.pairs[count, 1] = solid, other
        count += 1
    return count


@compiled
def find_contacts(
    bodies: Bodies,
    body_of: Int[np.ndarray, "objects"],
    T_base_before: Float[np.ndarray, "objects 4 4"],
    T_base_objects: Float[np.ndarray, "objects 4 4"],
    tool: int,
    p_base_tip: Vec,
    move_base: Vec,
    scratch: Scratch,
) -> int:
    """Fill `scratch` and return the number of contacts. A negative body is an empty place."""
    hops, found, count = scratch.hops, scratch.candidates, 0
    T_base_tip = scratch.T_base_tip
    T_base_tip[0, 3], T_base_tip[1, 3], T_base_tip[2, 3] = p_base_tip
    for a, body in enumerate(body_of):
        hops[a] = RESTING
        if body < 0:
            continue
        centroid, T_base_a = vec(bodies.centroids[body], 0), T_base_objects[a]
        shift, turn = motion(T_base_before[a], T_base_a, centroid)
        put(scratch.centroids[a], 0, place(T_base_a, centroid), 1.0)
        put(scratch.motions[a], put(scratch.motions[a], 0, shift, 1.0), turn, 1.0)
        near = _gather(bodies, tool, T_base_tip, body, T_base_a, move_base, TOOL_REACH_M, found, 0)
        if near or norm(shift) > STILL_M or norm(turn) > STILL_RAD:
            hops[a] = 0
            count = _record(bodies, body_of, T_base_objects, scratch, a, TOOL, near, near, count)
    for hop in range(MAX_HOPS + 1):
        for a in range(len(body_of)):
            if hops[a] == hop:
                count = _neighbours(bodies, body_of, T_base_objects, scratch, a, count)
    return count


@compiled
def _neighbours(
    bodies: Bodies,
    body_of: np.ndarray,
    T_base_objects: np.ndarray,
    scratch: Scratch,
    a: int,
    count: int,
) -> int:
    hops, found, body_a, T_base_a = scratch.hops, scratch.candidates, body_of[a], T_base_objects[a]
    for b, body_b in enumerate(body_of):
        done = (hops[b], b) <= (hops[a], a) if hops[b] != RESTING else hops[a] == MAX_HOPS
        if done or body_b < 0:
            continue
        closing = sub(vec(scratch.motions[b], 0), vec(scratch.motions[a], 0))
        bound_m = (
            bodies.sizes[body_a, 0] + bodies.sizes[body_b, 0] + NEIGHBOUR_REACH_M + norm(closing)
        )
        if norm(sub(vec(scratch.centroids[a], 0), vec(scratch.centroids[b], 0))) > bound_m:
            continue
        T_base_b, reach_m = T_base_objects[b], NEIGHBOUR_REACH_M
        on_a = _gather(bodies, body_b, T_base_b, body_a, T_base_a, closing, reach_m, found, 0)
        closing = scale(closing, -1.0)
        near = _gather(bodies, body_a, T_base_a, body_b, T_base_b, closing, reach_m, found, on_a)
        count = _record(bodies, body_of, T_base_objects, scratch, a, b, on_a, near, count)
        if near and hops[b] == RESTING:
            hops[b] = hops[a] + 1
    return count


@compiled
def squeeze_m(scratch: Scratch, count: int, move_base: Vec) -> float:
    """How far the tool is inside an object, or would press one into the table."""
    worst_m = 0.0
    for c in range(count):
        if scratch.pairs[c, 1] == TOOL:
            normal, gap_m = vec(scratch.contacts[c], NORMAL), scratch.contacts[c, GAP]
            downward = max(-2 * normal[2] - 1, 0.0)
            # Being inside counts for less, as it is often only the model's error.
            worst_m = max(
                worst_m, -0.12 * (gap_m + 0.002), downward * (dot(normal, move_base) - gap_m)
            )
    return worst_m


@compiled
def find_step_contacts(
    bodies: Bodies, states: States, n: int, now: int, scratch: Scratch
) -> tuple[int, float]:
    """Of state n's step from time `now`: the number of contacts, and the squeeze [m]."""
    poses, tip = states.T_base_objects[n], vec(states.p_base_tips[n, now], 0)
    step, tool = sub(vec(states.p_base_tips[n, now + 1], 0), tip), states.tool_of[n]
    count = find_contacts(
        bodies, states.body_of[n], poses[now - 1], poses[now], tool, tip, step, scratch
    )
    return count, squeeze_m(scratch, count, step)


@compiled
def find_squeezes(
    bodies: Bodies, states: States, scratch: Scratch, out: Float[np.ndarray, "states steps"]
) -> None:
    """Of the last steps of states whose poses are known."""
    first = states.p_base_tips.shape[1] - 1 - out.shape[1]
    for n in range(len(out)):
        for i in range(out.shape[1]):
            out[n, i] = find_step_contacts(bodies, states, n, first + i, scratch)[1]
