"""Where shipped files and caches live."""

import os
from pathlib import Path

from mrogwm_core.errors import InputError


def shipped(folder: str) -> Path:
    """Find `models`, `config` or `launch` in a checkout, a wheel's prefix or a colcon install."""
    root = Path(__file__).resolve().parents[1]
    if (root / "package.xml").is_file():
        return root / folder
    for prefix in root.parents:
        if (found := prefix / "share" / "mrogwm_ros" / folder).is_dir():
            return found
    raise InputError(f"No share/mrogwm_ros/{folder} above {root}. Reinstall the package.")


def cache_dir(name: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mrogwm" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
