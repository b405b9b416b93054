"""The workspace and the goal, for RViz."""

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from mrogwm_core.control.goals import Goal, Place
from mrogwm_core.control.workspace import Workspace


def to_markers(
    header: Header, workspace: Workspace, table_z_m: float, goal: Goal | None
) -> MarkerArray:
    """The workspace is a slab, since RViz can only take a click on something solid."""
    low, high = np.array(workspace.min_m[:2]), np.array(workspace.max_m[:2])
    slab = Marker(
        header=header, ns="workspace", type=Marker.CUBE, color=ColorRGBA(r=0.6, g=0.6, b=0.6, a=1.0)
    )
    (x, y), (length, width) = ((low + high) / 2).tolist(), (high - low).tolist()
    slab.pose.position, slab.scale = (
        Point(x=x, y=y, z=table_z_m - 0.002),
        Vector3(x=length, y=width, z=0.002),
    )
    places = [aim.xy_base for aim in goal.aims if isinstance(aim, Place)] if goal else []
    spots = Marker(
        header=header,
        ns="goal",
        type=Marker.SPHERE_LIST,
        action=Marker.ADD if places else Marker.DELETE,
        points=[Point(x=x, y=y, z=table_z_m) for x, y in places],
        scale=Vector3(x=0.02, y=0.02, z=0.02),
        color=ColorRGBA(g=0.8, a=1.0),
    )
    return MarkerArray(markers=[slab, spots])
