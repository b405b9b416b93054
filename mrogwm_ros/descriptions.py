"""What each ROS parameter means, from the comments of config/default.yaml."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ruamel.yaml import YAML

from mrogwm_core.resources import shipped
from mrogwm_ros.graph import GraphOptions


def descriptions() -> dict[str, str]:
    """By dotted name. A section comes after its keys, and speaks for those without a comment."""
    defaults = YAML().load(shipped("config") / "default.yaml")["/**"]["ros__parameters"]
    options = {option.name: option.metadata["description"] for option in fields(GraphOptions)}
    return options | dict(_comments(defaults, ""))


def _comments(section: Any, prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _comments(value, f"{prefix}{key}.")
        token = section.ca.items.get(key, [None] * 3)[2]
        if token and (text := token.value.split("\n")[0].lstrip("# ")):
            yield f"{prefix}{key}", text
