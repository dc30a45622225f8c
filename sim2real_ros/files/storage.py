"""Bounded reads, atomic writes and hashes."""

import codecs
import contextlib
import hashlib
import json
import os
import threading
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError


def _too_large(path: Path, limit: int) -> InputError:
    return InputError(f"{path} is larger than the limit of {limit // 2**20} MiB. Is it the right file?")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if not path.is_file():
            what = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {what}. Give the path of a file.")
        if path.stat().st_size > limit:
            raise _too_large(path, limit)
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Check its path and permissions."
        ) from error


def read_text(path: Path, limit: int, data: bytes | None = None) -> str:
    """Read text in the encodings and line endings that editors save. `data` is the file, if it is read."""
    if data is None:
        data = read_bytes(path, limit)
    elif len(data) > limit:
        raise _too_large(path, limit)
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Check that the arguments are in the right places.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _sync(folder: Path) -> None:
    """Or a power cut could undo the rename. Some file systems cannot."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Replace a file whole, so that a crash or a full disk leaves the old one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as stream:
                stream.write(
                    content.encode(errors="backslashreplace") if isinstance(content, str) else content
                )
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
            _sync(path.parent)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another folder.") from error


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_atomically(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def with_companions(path: Path, content: bytes, limit: int) -> dict[str, bytes]:
    """The files beside `path` whose names its content mentions, such as weights or textures."""
    mentioned = (each for each in sorted(path.parent.iterdir()) if os.fsencode(each.name) in content)
    return {
        each.name: read_bytes(each, limit)
        for each in mentioned
        if len(each.name) > 4 and each != path and each.is_file()
    }
