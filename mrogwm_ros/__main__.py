"""Runs one node: `mrogwm_node NAME --ros-args ...`, or `python -m mrogwm_ros NAME ...`."""

import gc
import importlib
import os
import signal
import sys
import threading
import time

from mrogwm_core.errors import InputError
from mrogwm_core.resources import shipped
from mrogwm_ros.graph import NODES

_GRACE_S = 2.0


class _Lifetime:
    """Ends with a signal, or with the parent process, which `ros2 launch` can leave us without."""

    def __init__(self) -> None:
        self._parent, self._signalled, self.closing = os.getppid(), False, False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        threading.Thread(target=self._cut_short, daemon=True).start()

    def _on_signal(self, *_: object) -> None:
        self._signalled = True

    def is_over(self) -> bool:
        return self._signalled or os.getppid() != self._parent

    def _cut_short(self) -> None:
        """An import, a compilation or a fit can last many seconds, and none is worth finishing."""
        while not self.is_over():
            time.sleep(0.1)
        time.sleep(_GRACE_S)
        if not self.closing:
            os._exit(0)


def main() -> int:
    lifetime, name = _Lifetime(), "".join(sys.argv[1:2])
    if name not in NODES:
        sys.exit(f"usage: mrogwm_node {{{','.join(NODES)}}} [--ros-args ...]")
    gc.disable()  # imports make no garbage, and looking for it takes a fifth of their time
    try:
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        module = importlib.import_module(f"mrogwm_ros.nodes.{name}")
    except ModuleNotFoundError as error:
        remedy = (
            "Install the `franka` extra" if error.name == "franky" else "Build with `make setup`"
        )
        sys.exit(f"{sys.executable} lacks {error.name}. {remedy}.")
    if name == "sim_bridge":
        os.environ.setdefault(
            "FASTRTPS_DEFAULT_PROFILES_FILE", str(shipped("config") / "fastdds.xml")
        )
    # rclpy's own handlers would close the context before the last hold could be sent.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node, executor = module.NODE(), SingleThreadedExecutor()
        executor.add_node(node)
        gc.freeze()  # a full collection would walk the libraries for longer than a control period
        gc.enable()
        try:
            while not lifetime.is_over() and node.exit_status is None:
                executor.spin_once(0.1)
        finally:
            lifetime.closing = True
            node.close()
            node.destroy_node()
    except (InputError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 2
    finally:
        rclpy.try_shutdown()
    return node.exit_status or 0


if __name__ == "__main__":
    sys.exit(main())
