"""What robots and their coordinator say to each other, as JSON. Only what grants authority is signed."""

from typing import Annotated, Literal

import msgspec
from securesystemslib.signer import Signer

from sim2real_ros.files.times import Moment
from sim2real_ros.release.envelopes import sealed, signer_of, unsealed
from sim2real_ros.release.trust import Keyholder, RefusalError, Trust

REPORTS_TOPIC, ORDERS_TOPIC = "/fleet/reports", "fleet_agent/orders"
ORDER_TYPE = "application/vnd.sim2real_ros.order.v1+json"
# A rate is the share of episodes in which something happened. On the floor, an episode is so much driving.
EPISODE_SECONDS = 60.0
IDLE, RECEIVING, TRIAL, PASSED, KEPT, GIVEN_UP, REFUSED = (
    "idle",
    "receiving",
    "trial",
    "passed",
    "kept",
    "rolled_back",
    "refused",
)
Digest = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
Name = Annotated[str, msgspec.Meta(max_length=256)]
Tally = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
_LARGEST = 2**20


class Report(msgspec.Struct, frozen=True, kw_only=True, tag="report"):
    robot: Name
    # An order counts only if it quotes this. It changes with each order, each minute and each start.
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


class Order(msgspec.Struct, frozen=True, kw_only=True):
    action: Literal["install", "keep", "resume"]
    # The robot that is meant, or for `resume` the coordinator.
    to: Name
    challenge: Name
    rollout: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]
    bundle: Digest
    parcel_bytes: Tally = 0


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


def signed_order(order: Order, signer: Signer) -> Signed:
    return Signed(sealed(msgspec.json.encode(order), ORDER_TYPE, signer))


def order_in(
    message: Signed, trust: Trust, now: Moment, role: str, to: str, challenges: list[str]
) -> tuple[Order, Keyholder]:
    envelope = unsealed(message.envelope, ORDER_TYPE)
    signer = signer_of(envelope, trust, now, (role,))
    try:
        order = msgspec.json.decode(envelope.payload, type=Order)
    except msgspec.DecodeError as error:
        raise RefusalError(f"it is no order that this release knows ({error})") from error
    if order.to != to:
        raise RefusalError(f"it is a replayed order, meant for {order.to}")
    if order.challenge not in challenges:
        raise RefusalError("it is a replayed or outdated order")
    return order, signer
