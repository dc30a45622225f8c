"""The names of topics and namespaces."""

import re

from sim2real_ros.files.errors import InputError

ROS_NAME = re.compile(r"/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*")


def checked_namespace(text: str) -> str:
    """As `/a/b`, or empty for the root."""
    name = text.strip("/")
    if name and not (ROS_NAME.fullmatch(name) and len(name) < 128):
        raise InputError(f"--namespace is `{text}`. Use letters, digits and _, with / between the parts.")
    return f"/{name}" if name else ""
