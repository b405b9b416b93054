"""The network's inputs and outputs, in a frame that makes shift, yaw and mirroring irrelevant.

The frame has z up and x along the tool's move, and is mirrored to put the active objects at +y.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from mrogwm_core.dynamics.bodies import SUPPORT_CELLS, Bodies
from mrogwm_core.dynamics.contacts import (
    CONTACTS_PER_OBJECT,
    END_GAP,
    GAP,
    NORMAL,
    POINT,
    RESTING,
    TOOL,
    Scratch,
    find_step_contacts,
)
from mrogwm_core.dynamics.states import States
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.vectors import (
    Vec,
    add,
    compiled,
    cross,
    dot,
    inlined,
    motion,
    move,
    norm,
    place,
    put,
    rotate,
    rotate_back,
    scale,
    sub,
    vec,
)

SHIFT_UNIT_M, TURN_UNIT_RAD = 0.01, 0.2
_LEVER_M = 0.04


def _ring(count: int, z: float) -> list[Vec]:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return [(math.cos(angle), math.sin(angle), z) for angle in angles]


# The hull's furthest points in these directions tell how it stands, and how it would tip or roll.
_SUPPORT_DIRECTIONS = np.array(
    [(0.0, 0.0, -1.0), *_ring(8, -5.0), *_ring(6, -1.3), (0.0, 0.0, 1.0)]
)
TOKEN_FEATURES = 39
_OWN_FEATURES = 38 + 3 * len(_SUPPORT_DIRECTIONS)
BODY_FEATURES = _OWN_FEATURES + TOKEN_FEATURES  # with the first of its tool contacts


class Tokens(NamedTuple):
    """One row per active object of the whole batch, and one token per side of each contact."""

    rows: Float[np.ndarray, "rows features"]
    places: Int[np.ndarray, "rows 2"]  # state and object
    frames: Float[np.ndarray, "rows 3"]  # cosine, sine, and -1 if mirrored
    tokens: Float[np.ndarray, "tokens features"]
    owners: Int[np.ndarray, "tokens"]  # rows
    others: Int[np.ndarray, "tokens"]  # the owner again, if the other body is the tool
    squeezes_m: Float[np.ndarray, "states"]


def most_needed(states: int, objects: int) -> tuple[int, int]:
    """Rows and tokens."""
    return states * objects, 2 * CONTACTS_PER_OBJECT * states * objects


def make_tokens(states: int, rows: int, tokens: int) -> Tokens:
    return Tokens(
        np.empty((rows, BODY_FEATURES), np.float32),
        np.empty((rows, 2), np.int64),
        np.empty((rows, 3)),
        np.empty((tokens, TOKEN_FEATURES), np.float32),
        np.empty(tokens, np.int64),
        np.empty(tokens, np.int64),
        np.empty(states),
    )


@compiled
def _into(frame: Vec, v: Vec) -> Vec:
    cosine, sine, hand = frame
    return cosine * v[0] + sine * v[1], hand * (cosine * v[1] - sine * v[0]), v[2]


@compiled
def _out_of(frame: Vec, v: Vec) -> Vec:
    cosine, sine, hand = frame
    return cosine * v[0] - sine * hand * v[1], sine * v[0] + cosine * hand * v[1], v[2]


@compiled
def _soft(x: float) -> float:
    """Linear near 0 and never beyond ±3, so that no rare input is far from the training data."""
    return x / math.sqrt(1 + x * x / 9)


@inlined
def _put_soft(row: np.ndarray, at: int, v: Vec, factor: float) -> int:
    return put(row, at, (_soft(v[0] * factor), _soft(v[1] * factor), _soft(v[2] * factor)), 1.0)


@compiled
def _frame(scratch: Scratch, p_base_tip: Vec, move_base: Vec) -> Vec:
    toward = (0.0, 0.0, 0.0)
    for a, hops in enumerate(scratch.hops):
        if hops == 0:
            toward = add(toward, sub(vec(scratch.centroids[a], 0), p_base_tip))
    travels = math.hypot(move_base[0], move_base[1]) > 3e-4
    x, y, _ = move_base if travels else toward
    length = math.hypot(x, y)
    if length < 1e-9:
        return 1.0, 0.0, 1.0
    return x / length, y / length, -1.0 if travels and x * toward[1] < y * toward[0] else 1.0


@inlined
def support(bodies: Bodies, body: int, direction_body: Vec) -> Vec:
    x, y, z = abs(direction_body[0]), abs(direction_body[1]), abs(direction_body[2])
    axis = 0 if x >= max(y, z) else 1 if y >= z else 2
    per_unit = 0.4999 * SUPPORT_CELLS / abs(direction_body[axis])
    u = int(SUPPORT_CELLS / 2 + per_unit * direction_body[(axis + 1) % 3])
    v = int(SUPPORT_CELLS / 2 + per_unit * direction_body[(axis + 2) % 3])
    return vec(bodies.supports[body, 2 * axis + (direction_body[axis] < 0), u, v], 0)


@compiled
def _describe_shape(
    row: np.ndarray,
    at: int,
    bodies: Bodies,
    body: int,
    T_base_body: Pose,
    frame: Vec,
    table_z_m: float,
) -> float:
    """Returns the squared radius of gyration about the vertical [m²]."""
    x = rotate_back(T_base_body, _out_of(frame, (1.0, 0.0, 0.0)))
    y = rotate_back(T_base_body, _out_of(frame, (0.0, 1.0, 0.0)))
    z = rotate_back(T_base_body, (0.0, 0.0, 1.0))
    mx = rotate(bodies.moments[body], x)
    my = rotate(bodies.moments[body], y)
    mz = rotate(bodies.moments[body], z)
    xx, yy, zz = dot(x, mx), dot(y, my), dot(z, mz)
    at = put(row, at, (xx, yy, zz), 2 / (xx + yy + zz))
    at = put(row, at, (dot(x, my), dot(y, mz), dot(z, mx)), 4 / (xx + yy + zz))
    radius_m, solid_m, hull_m = vec(bodies.sizes[body], 0)
    at = put(
        row, at, (math.log(radius_m / 0.06), math.log(solid_m / 0.05), solid_m / hull_m - 0.9), 2.0
    )
    offset = vec(bodies.hull_offsets[body], 0)
    at = _put_soft(row, at, (dot(x, offset), dot(y, offset), dot(z, offset)), 1 / 0.004)
    centroid = vec(bodies.centroids[body], 0)
    height_m = place(T_base_body, centroid)[2] - table_z_m
    row[at], row[at + 1] = _soft(height_m / 0.03 - 1), math.log((xx + yy) / 0.001) / 2
    at += 2
    for d in _SUPPORT_DIRECTIONS:
        direction = add(add(scale(x, d[0]), scale(y, d[1])), scale(z, d[2]))
        lever = sub(support(bodies, body, direction), centroid)
        above_m = height_m + dot(z, lever)
        unit_m = 0.003 if d[2] < 0 else 0.06
        at = _put_soft(row, at, (dot(x, lever) / 0.03, dot(y, lever) / 0.03, above_m / unit_m), 1.0)
    return xx + yy


@compiled
def _put_motion(row: np.ndarray, at: int, frame: Vec, shift: Vec, turn: Vec) -> int:
    at = _put_soft(row, at, _into(frame, shift), 1.5 / SHIFT_UNIT_M)
    return _put_soft(row, at, _into(frame, turn), 2 * frame[2] / TURN_UNIT_RAD)


@inlined
def _last_move(scratch: Scratch, a: int, p_base: Vec) -> Vec:
    lever = sub(p_base, vec(scratch.centroids[a], 0))
    return add(vec(scratch.motions[a], 0), cross(vec(scratch.motions[a], 3), lever))


@compiled
def _describe_contact(
    token: np.ndarray,
    scratch: Scratch,
    c: int,
    side: int,
    frame: Vec,
    moves_base: tuple[Vec, Vec, Vec],  # the tool's next, and its last two
    gyration_m2: float,
    table_z_m: float,
) -> None:
    contact, own, other = scratch.contacts[c], scratch.pairs[c, side], scratch.pairs[c, 1 - side]
    point, gap_m = vec(contact, POINT), contact[GAP]
    lever = _into(frame, sub(point, vec(scratch.centroids[own], 0)))
    normal = scale(_into(frame, vec(contact, NORMAL)), 1.0 - 2 * side)
    last_push = _into(frame, moves_base[1] if other == TOOL else _last_move(scratch, other, point))
    push = _into(frame, moves_base[0]) if other == TOOL else last_push
    own_move = _into(frame, _last_move(scratch, own, point))
    far_lever = (0.0, 0.0, 0.0) if other == TOOL else sub(point, vec(scratch.centroids[other], 0))
    approach_m, torque = dot(push, normal), cross(lever, normal)
    depth_m = max(approach_m - gap_m, 0.0)
    at = put(token, 0, lever, 1 / _LEVER_M)
    at = put(token, at, normal, 1.5)
    at = put(token, at, torque, 2 / _LEVER_M)
    at = put(token, at, _into(frame, far_lever), 1 / _LEVER_M)
    at = _put_soft(token, at, push, 1.5 / SHIFT_UNIT_M)
    at = _put_soft(token, at, own_move, 1.5 / SHIFT_UNIT_M)
    at = _put_soft(token, at, (gap_m, contact[END_GAP], depth_m), 1 / 0.004)
    kind = 1.0 if other == TOOL else -1.0
    at = _put_soft(token, at, (approach_m / 0.005, (point[2] - table_z_m) / 0.03, kind), 1.0)
    # What this contact alone would do on an ellipsoidal limit surface, if it slid or if it stuck.
    arm = torque[2] / gyration_m2
    slide_m = depth_m / (max(1 - normal[2] ** 2, 0.1) + torque[2] * arm)
    at = _put_planar(token, at, scale((normal[0], normal[1], arm), slide_m))
    carried = scale(push, min(depth_m / max(approach_m, 1e-4), 1.0))
    at = _put_planar(token, at, _sticking(lever, carried, gyration_m2))
    # How the last step bore that out tells what the scan cannot: friction, mass and its own errors.
    at = _put_planar(token, at, _sticking(lever, own_move, gyration_m2))
    slip = sub(last_push, own_move)
    at = _put_soft(token, at, (3 * dot(slip, normal), cross(normal, slip)[2], slip[2]), 1 / 0.003)
    _put_soft(
        token, at, (gap_m / 0.001, cross(normal, push)[2] / 0.005, norm(lever) / _LEVER_M), 1.0
    )


@compiled
def _sticking(lever: Vec, point_move: Vec, gyration_m2: float) -> Vec:
    x, y, _ = point_move
    spin = (lever[0] * y - lever[1] * x) / (gyration_m2 + lever[0] ** 2 + lever[1] ** 2)
    return x + spin * lever[1], y - spin * lever[0], spin


@compiled
def _put_planar(token: np.ndarray, at: int, twist: Vec) -> int:
    x, y, yaw = twist
    return _put_soft(token, at, (x / SHIFT_UNIT_M, y / SHIFT_UNIT_M, yaw / TURN_UNIT_RAD), 2.0)


@inlined
def needed(scratch: Scratch, contacts: int) -> tuple[int, int]:
    """The rows and tokens of the state that was last searched."""
    rows = tokens = 0
    for hops in scratch.hops:
        rows += hops != RESTING
    for c in range(contacts):
        tokens += 1 if scratch.pairs[c, 1] == TOOL else 2
    return rows, tokens


@inlined
def describe(
    bodies: Bodies,
    states: States,
    n: int,
    now: int,
    scratch: Scratch,
    contacts: int,
    out: Tokens,
    firsts: tuple[int, int],
) -> None:
    """Write that state's rows and tokens, from these places on."""
    poses, tips, table_z_m = states.T_base_objects[n], states.p_base_tips[n], states.table_z_m[n]
    tip, last_tip, row_of = vec(tips[now], 0), vec(tips[now - 1], 0), scratch.row_of
    moves = (
        sub(vec(tips[now + 1], 0), tip),
        sub(tip, last_tip),
        sub(last_tip, vec(tips[now - 2], 0)),
    )
    frame, (rows, tokens) = _frame(scratch, tip, moves[0]), firsts
    for a, hops in enumerate(scratch.hops):
        if hops != RESTING:
            row_of[a], out.places[rows, 0], out.places[rows, 1] = rows, n, a
            put(out.frames[rows], 0, frame, 1.0)
            rows += 1
    for a, hops in enumerate(scratch.hops):
        if hops == RESTING:
            continue
        row, body, last = out.rows[row_of[a]], states.body_of[n, a], scratch.motions[a]
        at = _put_motion(row, 0, frame, vec(last, 0), vec(last, 3))
        shift, turn = motion(poses[now - 2, a], poses[now - 1, a], vec(bodies.centroids[body], 0))
        at = _put_motion(row, at, frame, shift, turn)
        for tool_move in moves:
            at = _put_soft(row, at, _into(frame, tool_move), 1.5 / SHIFT_UNIT_M)
        at = _put_soft(row, at, _into(frame, sub(tip, vec(scratch.centroids[a], 0))), 1 / 0.06)
        gyration_m2 = _describe_shape(row, at, bodies, body, poses[now, a], frame, table_z_m)
        first = tokens
        for c in range(contacts):
            for side in range(2):
                if scratch.pairs[c, side] == a:
                    token, other = out.tokens[tokens], scratch.pairs[c, 1 - side]
                    _describe_contact(token, scratch, c, side, frame, moves, gyration_m2, table_z_m)
                    out.owners[tokens] = row_of[a]
                    out.others[tokens] = row_of[a if other == TOOL else other]
                    tokens += 1
        touched = tokens > first and out.others[first] == out.owners[first]
        for i in range(TOKEN_FEATURES):
            row[_OWN_FEATURES + i] = out.tokens[first, i] if touched else 0.0


@compiled
def tokenise(
    bodies: Bodies, states: States, now: int, scratch: Scratch, out: Tokens
) -> tuple[int, int]:
    """Describe the step from time `now`. Returns the numbers of rows and of tokens."""
    rows = tokens = 0
    for n in range(len(states.body_of)):
        contacts, out.squeezes_m[n] = find_step_contacts(bodies, states, n, now, scratch)
        more_rows, more_tokens = needed(scratch, contacts)
        if more_rows:
            describe(bodies, states, n, now, scratch, contacts, out, (rows, tokens))
            rows, tokens = rows + more_rows, tokens + more_tokens
    return rows, tokens


@inlined
def apply_output(
    bodies: Bodies,
    states: States,
    then: int,
    tokens: Tokens,
    row: int,
    output: Float[np.ndarray, "8"],
    errors: Float[np.ndarray, "states objects 2"],
) -> None:
    """Move the row's object in the poses of time `then`, and note its expected errors."""
    n = tokens.places[row, 0]
    a = tokens.places[row, 1]
    frame = vec(tokens.frames[row], 0)
    shift = scale(_out_of(frame, vec(output, 0)), SHIFT_UNIT_M)
    turn = scale(_out_of(frame, vec(output, 3)), frame[2] * TURN_UNIT_RAD)
    centroid = vec(bodies.centroids[states.body_of[n, a]], 0)
    move(states.T_base_objects[n, then, a], centroid, shift, turn)
    errors[n, a, 0] = SHIFT_UNIT_M * math.exp(output[6])
    errors[n, a, 1] = TURN_UNIT_RAD * math.exp(output[7])


@compiled
def apply_outputs(
    bodies: Bodies,
    states: States,
    then: int,
    tokens: Tokens,
    outputs: Float[np.ndarray, "rows 8"],
    errors: Float[np.ndarray, "states objects 2"],
) -> None:
    for row, output in enumerate(outputs):
        apply_output(bodies, states, then, tokens, row, output, errors)


@compiled
def true_outputs(
    bodies: Bodies, states: States, now: int, tokens: Tokens, outputs: Float[np.ndarray, "rows 6"]
) -> None:
    """Fill in the outputs that would lead from time `now` to the next."""
    for row, output in enumerate(outputs):
        n = tokens.places[row, 0]
        a = tokens.places[row, 1]
        frame = vec(tokens.frames[row], 0)
        poses = states.T_base_objects[n]
        centroid = vec(bodies.centroids[states.body_of[n, a]], 0)
        shift, turn = motion(poses[now, a], poses[now + 1, a], centroid)
        put(output, 0, _into(frame, shift), 1 / SHIFT_UNIT_M)
        put(output, 3, _into(frame, turn), frame[2] / TURN_UNIT_RAD)
