"""What nodes record, and what results hold, as structs. A field that is UNSET is left out of the JSON."""

import json
from typing import Any, TypeVar

import msgspec

Kind = TypeVar("Kind", bound=msgspec.Struct)


def plain(record: object) -> Any:
    """As dicts and lists. Figures are often numpy's scalars."""
    return msgspec.to_builtins(record, enc_hook=lambda scalar: scalar.item())


def to_json(record: object) -> str:
    return json.dumps(plain(record))


def recast(record: msgspec.Struct, kind: type[Kind], /, **more: object) -> Kind:
    """A `kind` with the fields that it shares with `record`, and `more`."""
    shared = set(record.__struct_fields__).intersection(kind.__struct_fields__)
    return kind(**{name: getattr(record, name) for name in shared} | more)
