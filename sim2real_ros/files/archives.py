"""Zip archives. They are read into memory, within size limits."""

import io
import stat
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes

MAX_ENTRIES = 10_000
MAX_EXPANSION = 100
_SMALL = 2**20


def _fault(entry: zipfile.ZipInfo, seen: set[str]) -> str | None:
    name = entry.orig_filename
    if any(part in ("", ".", "..") for part in name.split("/")) or "\\" in name or not name.isprintable():
        return "a path that is absolute, leaves the archive or is not plain"
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
        return "a link or a device, not a file"
    if name in seen:
        return "a duplicate entry"
    if any(str(parent) in seen for parent in Path(name).parents):
        return "inside another file"
    # The other methods can expand without bound in a single read.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "compressed with an unsupported method"
    return None


def files_in(data: bytes, source: str, limit: int) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries, seen = sorted(archive.infolist(), key=lambda entry: entry.filename), set[str]()
            size = sum(entry.file_size for entry in entries)
            if len(entries) > MAX_ENTRIES or size > min(limit, _SMALL + MAX_EXPANSION * len(data)):
                raise InputError(
                    f"{source} would expand to {size} bytes in {len(entries)} files. The limits are {limit} "
                    f"bytes, {MAX_EXPANSION} times its size and {MAX_ENTRIES} files. Do not use it."
                )
            for entry in entries:
                if fault := _fault(entry, seen):
                    raise InputError(f"{source}: {entry.orig_filename[:80]!r} is {fault}. Do not use it.")
                seen.add(entry.filename)
            return {entry.filename: archive.open(entry).read(entry.file_size + 1) for entry in entries}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
        raise InputError(f"{source} is damaged or not an archive ({error}). Copy it again.") from error


def read_archive(path: Path, limit: int) -> dict[str, bytes]:
    return files_in(read_bytes(path, limit), str(path), limit)


def archive_of(files: Mapping[str, bytes]) -> bytes:
    """With no times and no compression, so that the bytes depend on the content alone."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()
