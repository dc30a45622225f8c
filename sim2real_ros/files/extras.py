"""Imports a library of an optional extra, or says how to install it."""

from importlib import import_module
from typing import Any

from sim2real_ros.files.errors import InputError


def library(name: str, extra: str = "train") -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        fix = f"Install it: pip install 'sim2real_ros[{extra}]'."
        raise InputError(f"{error.name or name} was not found. {fix}") from error
