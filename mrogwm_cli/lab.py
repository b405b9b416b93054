"""Commands for a real lab."""

from pathlib import Path

from mrogwm_core.errors import require


def doctor(
    params_file: Path | None = None,
    tracker: bool = False,
    namespace: str = "mrogwm",
    seconds: float = 6.0,
) -> int:
    """Check a live set-up before the first motion. Nothing is commanded.

    Example: mrogwm doctor --params-file my_lab.yaml

    Args:
        params_file: The lab's settings.
        tracker: The graph will track the objects, so they need no poses.
        namespace: Of the graph.
        seconds: How long to listen.
    """
    from mrogwm_ros.supervisor import require_namespace, require_ros

    require_ros()
    require_namespace(namespace)
    require(3 <= seconds <= 60, "--seconds must be 3 to 60.")
    from mrogwm_ros.doctor import examine

    print(f"Listening for {seconds:g} s.", flush=True)
    faults = examine(params_file, namespace, tracker, seconds)
    print("\n".join(faults) or "No fault was found. Next, try a dry run.")
    return int(bool(faults))
