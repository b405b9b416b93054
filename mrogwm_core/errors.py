"""The one exception that users are meant to read."""


class InputError(ValueError):
    """Something that a user supplied is wrong. The message names the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
