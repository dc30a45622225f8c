"""Bounded reads, atomic writes and hashes."""

import contextlib
import hashlib
import io
import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sim2real_ros.files.errors import InputError


@contextlib.contextmanager
def reading(path: Path, fix: str = "Check its path and permissions.") -> Iterator[None]:
    """Turns the system's errors into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. {fix}") from error


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB. Is it the right file?")


def read_bytes(path: Path, limit: int) -> bytes:
    with reading(path):
        if not path.is_file():
            what = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {what}. Give the path of a file.")
        _check_size(path, path.stat().st_size, limit)
        return path.read_bytes()


def read_text(path: Path, limit: int, data: bytes | None = None) -> str:
    """UTF-8, with or without a BOM and with any line endings. Give `data` if the file is read already."""
    data = read_bytes(path, limit) if data is None else data
    _check_size(path, len(data), limit)
    fix = "Save it as UTF-8, or check that it is the right file."
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not a text file in UTF-8. {fix}") from error
    if "\0" in text:
        raise InputError(f"{path} is not a text file in UTF-8. {fix}")
    return text


def _sync(folder: Path) -> None:
    """Makes a rename survive a power cut, on the file systems that support it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Replace a file whole, so that a crash or a full disk leaves the old one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.partial")
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
            _sync(path.parent)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another folder.") from error


def _as_builtins(value: object) -> object:
    # msgspec rejects numpy's float64, which the json module accepts as a float.
    return msgspec.to_builtins(value, enc_hook=float)


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    """`value` may hold structs. NaN raises an error, where msgspec's own encoder would write null."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False, default=_as_builtins)
    write_atomically(path, text + "\n")


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def with_companions(path: Path, content: bytes, limit: int) -> dict[str, bytes]:
    """The files beside `path` whose names its content mentions, such as weights or textures."""
    mentioned = (each for each in sorted(path.parent.iterdir()) if os.fsencode(each.name) in content)
    others = (each for each in mentioned if len(each.name) > 4 and each != path and each.is_file())
    return {each.name: read_bytes(each, limit) for each in others}
