"""The workspace as a grid seen from above: where there is room, and the ways round obstacles."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from mrogwm_core.control.workspace import Workspace
from mrogwm_core.geometry.outlines import DIRECTIONS, Outline, Places

Map = Float[np.ndarray, "rows columns"]
CELL_M = 0.015
_SIDES = slice(None, None, 4)  # of an outline, which are enough at this grain
_STEPS = np.array([(1, 0), (0, 1), (1, 1), (1, -1), (2, 1), (2, -1), (1, 2), (1, -2)])
_SIGHT = 1.08  # a straight way may cost this much more than the best, and still be taken


class FloorPlan:
    def __init__(self, workspace: Workspace) -> None:
        low, high = (
            np.clip(corner[:2], -workspace.reach_m, workspace.reach_m)
            for corner in (workspace.min_m, workspace.max_m)
        )
        self._origin = low - 2 * CELL_M
        shape = np.ceil((high - low) / CELL_M).astype(int) + 5
        self.xy_base = self._origin + CELL_M * np.moveaxis(np.indices(shape), 0, -1)
        self.margin_m: Map = workspace.margin_m(self.xy_base)
        self._reaches_m = np.tensordot(DIRECTIONS[_SIDES], self.xy_base, (1, 2)).astype(np.float32)

    def cells(self, xy_base: Places) -> Places:
        return (xy_base - self._origin) / CELL_M

    def at(self, grid: Map, xy_base: Places) -> Float[np.ndarray, "*batch"]:
        cells = self.cells(xy_base).reshape(-1, 2).T
        return map_coordinates(grid, cells, order=1, mode="nearest").reshape(xy_base.shape[:-1])

    def clearance_m(self, shapes: Iterable[Outline]) -> Map:
        """From the nearest shape; negative inside one."""
        clearance_m = np.ones(self.margin_m.shape)
        for shape in shapes:
            beyond_m = self._reaches_m - shape[_SIDES, None, None].astype(np.float32)
            np.minimum(clearance_m, beyond_m.max(axis=0), out=clearance_m)
        return clearance_m

    def delay_m(self, toll: Map, xy_goal: Places) -> Map:
        """How much longer the way to a point is, if a metre in each cell counts as `toll`."""
        return self._routes(toll, xy_goal)[0] - self._routes(np.ones_like(toll), xy_goal)[0]

    def lure(self, toll: Map, xy_start: Places, xy_goal: Places) -> Places | None:
        """As far off as the goal, where the cheapest way first leads. None if that is straight."""
        costs_m, onward = self._routes(toll, xy_goal)
        path = [self._node(xy_start)]
        while onward[path[-1]] >= 0:
            path.append(onward[path[-1]])
        points, spent_m = self.xy_base.reshape(-1, 2)[path], costs_m.flat[path]
        ways = points - points[0]
        lines = points[0] + np.linspace(0, 1, 24)[:, None, None] * ways
        straight_m = self.at(toll, lines).mean(axis=0) * np.linalg.norm(ways, axis=1)
        furthest = np.flatnonzero(straight_m <= _SIGHT * (spent_m[0] - spent_m) + CELL_M / 2)[-1]
        if furthest == len(path) - 1:
            return None
        way = ways[max(furthest, 1)]
        length_m = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
        return xy_start + way * length_m / np.linalg.norm(way)

    def _node(self, xy_base: Places) -> int:
        cell = tuple(np.rint(self.cells(xy_base)).astype(int))
        return int(np.ravel_multi_index(cell, self.margin_m.shape, mode="clip"))

    @cached_property
    def _edges(self) -> tuple[csr_array, np.ndarray]:
        """Their lengths, and the node that each starts from."""
        shape = self.margin_m.shape
        ends = np.indices(shape).reshape(2, -1).T[:, None] + _STEPS
        starts, step = np.nonzero(((ends >= 0) & (ends < shape)).all(axis=2))
        nodes = starts, np.ravel_multi_index(tuple(ends[starts, step].T), shape)
        lengths_m = CELL_M * np.linalg.norm(_STEPS, axis=1)[step]
        return csr_array((lengths_m, nodes), (self.margin_m.size,) * 2), starts

    def _routes(self, toll: Map, xy_goal: Places) -> tuple[Map, np.ndarray]:
        """Each cell's cost to the goal, and the next cell on its way."""
        lengths_m, starts = self._edges
        graph = lengths_m.copy()
        graph.data *= (toll.flat[starts] + toll.flat[graph.indices]) / 2
        costs_m, onward = dijkstra(graph, False, self._node(xy_goal), return_predecessors=True)
        return costs_m.reshape(toll.shape), onward
