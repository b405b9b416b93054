"""The Gaussians, the arm and the plan, as viser's scene."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import viser
from matplotlib import colormaps

from mrogwm_core.geometry.poses import Pose, transform, xyzw
from mrogwm_core.scene.model import ObjectModel, Scene
from mrogwm_sim.viewer.recording import Mesh, Segments, Snapshot, segments

_GHOST_OPACITY, _THICKNESS_M = 0.12, 2e-4
# viser keeps covariances as 16-bit floats, which cannot hold square millimetres in metres.
_UNITS_PER_M = 20.0


class Stage:
    def __init__(self, host: str, port: int, scene: Scene, links: Sequence[Mesh] = ()) -> None:
        self.server = server = viser.ViserServer(host, port, "mrogwm", verbose=False)
        # Sharing would relay the scene through a public server.
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        server.scene.set_up_direction("+z")
        self._table_z_m = scene.table_z_m
        middle = np.mean([m.T_base_object[:3, 3] for m in scene.objects.values()], axis=0)
        server.initial_camera.look_at = _UNITS_PER_M * middle
        server.initial_camera.position = _UNITS_PER_M * (middle + np.array([0.22, 0.12, 0.2]))
        floor = _UNITS_PER_M * np.append(middle[:2], scene.table_z_m - 0.002)
        server.scene.add_grid("/table", 24, 24, cell_size=1, section_size=4, position=floor)
        self._objects, self._ghosts, self._labels = [], [], []
        for i, (name, model) in enumerate(scene.objects.items()):
            # A name is only ever a label's text, and never a node's path.
            self._objects.append(self._splats(f"/objects/{i}", model))
            self._ghosts.append(self._splats(f"/ghosts/{i}", model, _GHOST_OPACITY))
            self._ghosts[-1].visible = False
            self._labels.append(
                server.scene.add_label(f"/labels/{i}", name, anchor="bottom-center")
            )
            self._label(i, model, model.T_base_object)
        self._models = list(scene.objects.values())
        for name, extra in (("/tool", scene.tool_model), ("/background", scene.background)):
            if extra and not links:
                self._splats(name, extra)
        self._links = [
            server.scene.add_mesh_simple(
                f"/arm/{i}",
                _UNITS_PER_M * vertices,
                faces,
                color=(225, 225, 230),
                flat_shading=True,
            )
            for i, (vertices, faces) in enumerate(links)
        ]
        self._status: Any = server.gui.add_text(
            "Status", "", multiline=True, disabled=True, visible=bool(links)
        )

    @property
    def address(self) -> str:
        return f"http://{self.server.get_host()}:{self.server.get_port()}"

    def show(self, status: str, snapshot: Snapshot) -> None:
        with self.server.atomic():
            self._status.value = status
            for i, (model, pose) in enumerate(
                zip(self._models, snapshot.T_base_objects, strict=True)
            ):
                _place(self._objects[i], pose)
                _place(self._ghosts[i], snapshot.T_base_ghosts[i])
                self._ghosts[i].visible = bool(
                    np.abs(snapshot.T_base_ghosts[i] - pose).max() > 0.005
                )
                self._label(i, model, pose)
            for link, pose in zip(self._links, snapshot.T_base_links, strict=True):
                _place(link, pose)
            paths = snapshot.p_base_candidates
            colours = colormaps["plasma"](np.linspace(0, 0.9, len(paths)), bytes=True)[:, :3]
            self._lines(
                "/candidates", segments(paths), colours.repeat(paths.shape[1] - 1, axis=0), 0.0006
            )
            self._lines("/plan", segments(snapshot.p_base_plan), (0, 190, 255), 0.003)
            self._lines("/goal", snapshot.p_base_goal, (0, 170, 0), 0.002)
            keypoints = _UNITS_PER_M * snapshot.p_base_plan[1:]
            self.server.scene.add_point_cloud(
                "/keypoints", keypoints, (0, 120, 255), point_size=0.16, point_shape="circle"
            )

    def add_marker(self, xy_base: np.ndarray) -> Any:
        """That can be dragged over the table."""
        place = _UNITS_PER_M * np.append(xy_base, self._table_z_m)
        return self.server.scene.add_transform_controls(
            "/marker",
            _UNITS_PER_M * 0.16,  # so that it reaches out from under an object at its goal
            active_axes=(True, True, False),
            disable_rotations=True,
            depth_test=False,
            position=place,
        )

    @staticmethod
    def xy_base(marker: Any) -> tuple[float, float]:
        x, y, _ = (np.array(marker.position) / _UNITS_PER_M).tolist()
        return x, y

    def _splats(self, name: str, model: ObjectModel, opacity: float = 1.0) -> Any:
        axes = _UNITS_PER_M * np.stack([model.axes_u, model.axes_v], axis=2)
        covariances = axes @ axes.swapaxes(1, 2) + (_UNITS_PER_M * _THICKNESS_M) ** 2 * np.eye(3)
        splats = self.server.scene.add_gaussian_splats(
            name,
            _UNITS_PER_M * model.centres,
            covariances,
            model.rgb.clip(0, 1),
            opacity * model.opacities[:, None],
        )
        _place(splats, model.T_base_object)
        return splats

    def _label(self, index: int, model: ObjectModel, T_base_object: Pose) -> None:
        p_base = transform(T_base_object, model.anchors)
        above = np.append(p_base[:, :2].mean(axis=0), p_base[:, 2].max() + 0.02)
        self._labels[index].position = _UNITS_PER_M * above

    def _lines(self, name: str, p_base: Segments, colours: Any, width_m: float) -> None:
        colours = np.broadcast_to(np.array(colours, np.uint8)[..., None, :], p_base.shape)
        self.server.scene.add_line_segments(
            name,
            _UNITS_PER_M * p_base,
            colours,
            thickness=_UNITS_PER_M * width_m,
            thickness_units="world",
        )


def _place(node: Any, T_base_node: Pose) -> None:
    node.position, node.wxyz = _UNITS_PER_M * T_base_node[:3, 3], np.roll(xyzw(T_base_node), 1)
