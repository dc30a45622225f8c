"""What robots and their coordinator say to each other, as JSON. Only what grants authority is signed."""

from typing import Annotated, Literal

import msgspec
from securesystemslib.signer import Signer

from sim2real_ros.files.times import Moment
from sim2real_ros.release.envelopes import check_signature, parse_envelope, sign_payload
from sim2real_ros.release.trust import Keyholder, RefusalError, Trust

REPORTS_TOPIC, INSTRUCTIONS_TOPIC = "/fleet/reports", "fleet_agent/orders"
_PAYLOAD_TYPE = "application/vnd.sim2real_ros.order.v1+json"
# A rate is the share of episodes in which something happened. In production, an episode is this long.
EPISODE_SECONDS = 60.0
COUNTS = ("rollbacks", "intervened_episodes", "stopped_episodes", "candidate_seconds")
IDLE, RECEIVING, TRIAL, PASSED, KEPT = "idle", "receiving", "trial", "passed", "kept"
ROLLED_BACK, REFUSED = "rolled_back", "refused"
Digest = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
Name = Annotated[str, msgspec.Meta(max_length=256)]
Tally = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
_LARGEST = 2**20


class Report(msgspec.Struct, frozen=True, kw_only=True, tag="report"):
    robot: Name
    # An instruction counts only if it quotes this. It changes after each one, each minute and each start.
    challenge: Name
    state: Name
    note: str = ""
    running: Digest | None = None
    standby: Digest | None = None
    # Stopped, or not yet armed.
    stopped: bool = False
    last_good: Digest | None = None
    rollout: Name = ""
    bundle: Digest | None = None
    received: Tally = 0
    rollbacks: Tally = 0
    candidate_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e12)] = 0.0
    intervened_episodes: Tally = 0
    stopped_episodes: Tally = 0


class Instruction(msgspec.Struct, frozen=True):
    action: Literal["install", "keep", "resume"]
    # The robot that is meant, or for `resume` the coordinator.
    to: Name
    challenge: Name
    rollout: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]
    bundle: Digest
    archive_bytes: Tally = msgspec.field(name="parcel_bytes", default=0)


class Signed(msgspec.Struct, frozen=True, tag="signed"):
    envelope: str


class Chunk(msgspec.Struct, frozen=True, tag="chunk"):
    bundle: Digest
    offset: Tally
    data: bytes


class Revert(msgspec.Struct, frozen=True, tag="revert"):
    bundle: Digest
    why: str


Message = Report | Signed | Chunk | Revert
_decoder = msgspec.json.Decoder(Message)


def encoded(message: Message) -> str:
    return msgspec.json.encode(message).decode()


def decoded(text: str) -> Message | None:
    """None for anything else, as anyone can publish."""
    try:
        return _decoder.decode(text) if len(text) <= _LARGEST else None
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def signed_instruction(instruction: Instruction, signer: Signer) -> Signed:
    return Signed(sign_payload(msgspec.json.encode(instruction), _PAYLOAD_TYPE, signer))


def verified_instruction(
    message: Signed, trust: Trust, now: Moment, role: str, to: str, challenges: list[str]
) -> tuple[Instruction, Keyholder]:
    envelope = parse_envelope(message.envelope, _PAYLOAD_TYPE)
    signer = check_signature(envelope, trust.holder(next(iter(envelope.signatures)), now, (role,)))
    try:
        instruction = msgspec.json.decode(envelope.payload, type=Instruction)
    except msgspec.DecodeError as error:
        raise RefusalError(f"it is no instruction that this release knows ({error})") from error
    if instruction.to != to:
        raise RefusalError(f"it is a replayed instruction, meant for {instruction.to}")
    if instruction.challenge not in challenges:
        raise RefusalError("it is a replayed or outdated instruction")
    return instruction, signer
