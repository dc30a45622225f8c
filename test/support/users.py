"""What a user with no privileges gets."""

import json
import os

import pytest

NOBODY = 65534


def as_nobody(function):
    """Its result, from a child process. It must be JSON."""
    if os.geteuid():
        pytest.skip("only root can become another user")
    heard, told = os.pipe()
    if not (child := os.fork()):
        try:
            os.setuid(NOBODY)
            os.write(told, json.dumps(function()).encode())
        finally:
            os._exit(0)
    os.close(told)
    with os.fdopen(heard) as answer:
        os.waitpid(child, 0)
        return json.load(answer)
