"""The two storage formats of ROS 2 bags, read from front to back. Neither needs its index or its end."""

import io
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.stream_reader import breakup_chunk

MCAP, SQLITE, ZSTD = b"\x89MCAP0\r\n", b"SQLite format 3\0", b"\x28\xb5\x2f\xfd"
MAX_RECORD_BYTES = 2**30
_FRAME = struct.Struct("<BQ")
_PIECE = 2**20
_PLAIN: dict[int, Any] = {
    Opcode.SCHEMA: records.Schema,
    Opcode.CHANNEL: records.Channel,
    Opcode.METADATA: records.Metadata,
}


class Topic(NamedTuple):
    name: str
    type: str
    # The type's definition, where the bag has it.
    definition: str = ""


class Message(NamedTuple):
    topic: Topic
    # When it was recorded.
    time: int
    data: bytes


@dataclass
class Findings:
    """What a bag holds besides messages, and the warnings from reading it."""

    topics: dict[str, Topic] = field(default_factory=dict)
    metadata: dict[str, dict[str, str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, text: str) -> None:
        if text not in self.warnings and len(self.warnings) < 100:
            self.warnings.append(text)


def _read(stream: IO[bytes], size: int) -> bytes:
    """In pieces, so that a damaged length costs no memory. It is short at the end."""
    pieces: list[bytes] = []
    while size > 0 and (piece := stream.read(min(size, _PIECE))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def _records_in(opcode: int, body: bytes) -> list[Any]:
    stream = ReadDataStream(io.BytesIO(body))
    if opcode == Opcode.CHUNK:
        if (chunk := records.Chunk.read(stream)).uncompressed_size > MAX_RECORD_BYTES:
            raise ValueError("a chunk is over 1 GiB")
        return breakup_chunk(chunk, validate_crc=True)
    if opcode == Opcode.MESSAGE:
        return [records.Message.read(stream, len(body))]
    return [_PLAIN[opcode].read(stream)] if opcode in _PLAIN else []


def _mcap_records(stream: IO[bytes], name: str, findings: Findings) -> Iterator[Any]:
    while len(frame := _read(stream, _FRAME.size)) == _FRAME.size:
        opcode, size = _FRAME.unpack(frame)
        if not opcode or size > MAX_RECORD_BYTES or len(body := _read(stream, size)) < size:
            break
        if opcode == Opcode.FOOTER:
            if _read(stream, len(MCAP)) == MCAP:
                return
            break
        try:
            found = _records_in(opcode, body)
        except Exception as error:
            findings.warn(f"{name} has a damaged chunk, which is left out ({type(error).__name__}).")
            continue
        yield from found
    findings.warn(f"{name} is cut off. Its complete chunks were read.")


def _mcap(stream: IO[bytes], name: str, findings: Findings) -> Iterator[Message]:
    schemas: dict[int, Any] = {}
    channels: dict[int, Topic] = {}
    for record in _mcap_records(stream, name, findings):
        if isinstance(record, records.Message):
            if topic := channels.get(record.channel_id):
                yield Message(topic, record.log_time, record.data)
            else:
                findings.warn(f"{name} has messages whose topic was lost. They are left out.")
        elif isinstance(record, records.Schema):
            schemas[record.id] = record
        elif isinstance(record, records.Channel):
            schema = schemas.get(record.schema_id) if record.message_encoding == "cdr" else None
            about = (schema.name, schema.data.decode(errors="replace")) if schema else ("", "")
            channels[record.id] = findings.topics[record.topic] = Topic(record.topic, *about)
        elif isinstance(record, records.Metadata):
            findings.metadata[record.name] = dict(record.metadata)


def _sqlite(path: Path, findings: Findings, private: bool) -> Iterator[Message]:
    """Only a `private` copy may be written to, which applying a write-ahead log needs."""
    address = path.absolute().as_uri() + ("" if private else "?immutable=1")
    with closing(sqlite3.connect(address, uri=True)) as database:
        # Without this a file that is shorter than its header says cannot be opened at all.
        database.execute("PRAGMA writable_schema = ON")
        definitions = {}
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'message_definitions'").fetchone():
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        rows = database.execute("SELECT id, name, type FROM topics")
        topics = {i: Topic(str(name), str(kind), str(definitions.get(kind, ""))) for i, name, kind in rows}
        findings.topics |= {topic.name: topic for topic in topics.values()}
        for key, time, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            if key in topics and isinstance(time, int) and isinstance(data, bytes):
                yield Message(topics[key], time, data)


def _copied_sqlite(start: bytes, stream: IO[bytes], path: Path, findings: Findings) -> Iterator[Message]:
    with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
        copy, log = Path(folder, "bag.db3"), path.with_name(f"{path.name}-wal")
        with copy.open("wb") as file:
            file.write(start)
            shutil.copyfileobj(stream, file)
        if log.is_file():
            shutil.copyfile(log, Path(folder, "bag.db3-wal"))
        yield from _sqlite(copy, findings, private=True)


def messages_in(path: Path, findings: Findings) -> Iterator[Message]:
    """The content decides the format, not the file name."""
    with path.open("rb") as file:
        compressed = file.peek(len(ZSTD)).startswith(ZSTD)
        unpacker = zstandard.ZstdDecompressor()
        stream: IO[bytes] = unpacker.stream_reader(file, read_across_frames=True) if compressed else file
        try:
            start = _read(stream, len(MCAP))
            if MCAP.startswith(start):
                yield from _mcap(stream, path.name, findings)
            elif not SQLITE.startswith(start):
                findings.warn(f"{path.name} is neither MCAP nor SQLite, and is left out.")
            elif compressed or path.with_name(f"{path.name}-wal").is_file():
                yield from _copied_sqlite(start, stream, path, findings)
            else:
                yield from _sqlite(path, findings, private=False)
        except (zstandard.ZstdError, sqlite3.Error) as error:
            findings.warn(f"{path.name} is cut off or damaged ({error}). What came before was read.")
