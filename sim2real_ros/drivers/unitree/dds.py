"""Bare DDS topics as bytes, on one network interface."""

from collections.abc import Iterator
from typing import Any

from sim2real_ros.drivers.unitree.layout import BYTES, TEXT, type_name
from sim2real_ros.drivers.unitree.params import LOOPBACK
from sim2real_ros.files.extras import library

_CONFIG = """<CycloneDDS><Domain Id="any">
<General><Interfaces><NetworkInterface name="{interface}"/></Interfaces>{multicast}</General>{discovery}
<Tracing><Verbosity>severe</Verbosity></Tracing>
</Domain></CycloneDDS>"""
_NO_MULTICAST = "<AllowMulticast>false</AllowMulticast>"
_THIS_COMPUTER = """<Discovery><ParticipantIndex>auto</ParticipantIndex>
<MaxAutoParticipantIndex>50</MaxAutoParticipantIndex>
<Peers><Peer address="127.0.0.1"/></Peers></Discovery>"""
_DEPTH = 32
_STRUCTS: dict[str, Any] = {}


def cyclone(module: str) -> Any:
    return library(f"cyclonedds.{module}", "unitree")


def _idl_type(kind: Any) -> Any:
    types = cyclone("idl.types")
    if kind.subdtype:
        return types.array[_idl_type(kind.base), kind.shape[0]]
    if kind.names:
        if (name := type_name(kind)) not in _STRUCTS:
            fields = {field: _idl_type(kind[field]) for field in kind.names}
            _STRUCTS[name] = cyclone("idl").make_idl_struct(name.rpartition(":")[2], name, fields)
        return _STRUCTS[name]
    # Cyclone DDS 0.10, which the maker uses, describes a uint8 as an octet, and knows no other.
    others = {"uint8": types.byte, "bool": bool, TEXT.name: str, BYTES.name: types.sequence[types.byte]}
    return others.get(kind.name) or getattr(types, kind.name)


def topic_type(struct: Any) -> Any:
    """DDS is told every field, as peers compare their hash with their own. A sample is only its bytes."""

    def serialize(self: Any, **_: Any) -> bytes:
        return bytes(self.cdr)

    def deserialize(cls: Any, data: bytes) -> Any:
        sample = object.__new__(cls)
        sample.cdr = data
        return sample

    kind = _idl_type(struct)
    kind.serialize, kind.deserialize = serialize, classmethod(deserialize)
    return kind


class Reader:
    def __init__(self, reader: Any) -> None:
        self._reader = reader

    def take(self) -> Iterator[bytes]:
        return (data for data, _ in self.take_with_senders())

    def take_with_senders(self) -> Iterator[tuple[bytes, int]]:
        samples = (each for each in self._reader.take(_DEPTH) if each.sample_info.valid_data)
        return ((each.cdr, each.sample_info.publication_handle) for each in samples)

    def lost(self) -> int:
        return int(self._reader.get_sample_lost_status().total_count)


class Writer:
    def __init__(self, writer: Any) -> None:
        self._writer, self._kind = writer, writer.data_type

    def write(self, data: bytes) -> None:
        self._writer.write(self._kind.deserialize(data))

    def has_reader(self) -> bool:
        return bool(self._writer.get_publication_matched_status().current_count)


class Participant:
    """One for each domain in a process. CYCLONEDDS_URI plays no part."""

    def __init__(self, interface: str, domain: int) -> None:
        local = interface == LOOPBACK
        config = _CONFIG.format(
            interface=interface, multicast=_NO_MULTICAST * local, discovery=_THIS_COMPUTER * local
        )
        self._domain = cyclone("domain").Domain(domain, config)
        self._participant = cyclone("domain").DomainParticipant(domain)
        self._topics: dict[str, Any] = {}
        self._publications: Any = None

    def _topic(self, name: str, struct: Any) -> Any:
        if name not in self._topics:
            self._topics[name] = cyclone("topic").Topic(self._participant, name, topic_type(struct))
        return self._topics[name]

    @staticmethod
    def _qos(*policies: Any) -> Any:
        qos = cyclone("qos")
        return qos.Qos(qos.Policy.DataRepresentation(use_cdrv0_representation=True), *policies)

    def reader(self, name: str, struct: Any) -> Reader:
        """Best effort matches every writer. It does not hear this participant's own."""
        policy = cyclone("qos").Policy
        qos = self._qos(
            policy.Reliability.BestEffort, policy.History.KeepLast(_DEPTH), policy.IgnoreLocal.Participant
        )
        return Reader(cyclone("sub").DataReader(self._participant, self._topic(name, struct), qos))

    def writer(self, name: str, struct: Any) -> Writer:
        """Reliable matches every reader. With a depth of 1 it never waits, and never repeats an old frame."""
        policy = cyclone("qos").Policy
        qos = self._qos(policy.Reliability.Reliable(0), policy.History.KeepLast(1))
        return Writer(cyclone("pub").DataWriter(self._participant, self._topic(name, struct), qos))

    def published_types(self, name: str) -> set[str]:
        if self._publications is None:
            builtin = cyclone("builtin")
            self._publications = builtin.BuiltinDataReader(
                self._participant, builtin.BuiltinTopicDcpsPublication
            )
        found = (each for each in self._publications.read(1000) if each.sample_info.valid_data)
        return {each.type_name for each in found if each.topic_name == name}
