"""Faults, injected into a push."""

import signal
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Path

from stand_in.arm import header
from stand_in.session import LATCHED, Session


class Fault(NamedTuple):
    inject: Callable[[Session], Callable[[], object] | None]  # returns its remedy, if it has one
    reason: str  # that the status must give
    allowance_s: float = 0.0  # the time-out of an input that falls silent


def _in_the_lab(order: str) -> Callable[[Session], Callable[[], object]]:
    def inject(session: Session) -> Callable[[], object]:
        session.do(order)
        return lambda: session.do("mend")

    return inject


def _stall_planner(session: Session) -> Callable[[], object]:
    (planner := session.graph_node("planner")).suspend()
    return planner.resume


def stand_in_planner(session: Session) -> Fault:
    """For a graph with no planner: plans to rise, until the fault puts a NaN into them."""
    plans, pose = session.node.create_publisher(Path, "plan/path", 1), PoseStamped()
    reports = session.node.create_publisher(DiagnosticStatus, "planner/report", LATCHED)
    reports.publish(DiagnosticStatus(message="idle", values=[KeyValue(key="reason")]))
    pose.pose.position = Point(x=0.5, y=0.0, z=0.45)

    def plan() -> None:
        pose.header = header(time.time(), "")
        plans.publish(Path(header=pose.header, poses=[pose]))

    def spoil(_: Session) -> None:
        pose.pose.position.x = float("nan")
        plan()

    session.node.create_timer(0.5, plan)
    return Fault(spoil, "not finite")


def _rival(session: Session) -> Callable[[], object]:
    rival = session.node.create_publisher(PoseStamped, "/target_pose", 1)
    return lambda: session.node.destroy_publisher(rival)


FAULTS = {
    "stale arm": Fault(_in_the_lab("freeze"), "the arm's", 0.14),
    "lost object": Fault(_in_the_lab("lose"), "first is lost", 1.0),
    "late plan": Fault(_stall_planner, "the plan expired", 1.0),
    "excess force": Fault(_in_the_lab("crash"), "the force on the arm"),
    "tracking error": Fault(_in_the_lab("shove"), "does not follow"),
    "second publisher": Fault(_rival, "/target_pose has more than one publisher"),
    "stop": Fault(lambda session: session.call("stop"), "stop was called"),
}
# These end the graph.
LAST_FAULTS = {
    "Ctrl-C": Fault(lambda session: session.graph.send_signal(signal.SIGINT), "shut down"),
    "SIGTERM": Fault(lambda session: session.graph_node("controller").terminate(), "shut down"),
    "dead parent": Fault(lambda session: session.graph.kill(), "shut down"),
}


def try_fault(session: Session, fault: Fault, goal: np.ndarray) -> tuple[float, str]:
    """How long the commands went on after it, until a second after its remedy, and the status."""
    session.wait_until_ready()
    session.send_goal(goal)
    session.wait(lambda: len(session.commands) > 20, 20)
    if session.commands[-1][1] == session.commands[0][1]:
        raise RuntimeError("the arm is not moving")
    injected_s, remedy = time.time(), fault.inject(session)
    session.wait(lambda: not session.status.startswith("pushing"), 20)
    status = session.status
    if remedy:
        remedy()
    session.spin(1.0)
    return session.commands[-1][0] - injected_s, status
