"""DSSE envelopes, by securesystemslib."""

import json

from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import FormatError, VerificationError
from securesystemslib.signer import Signer

from sim2real_ros.release.trust import Keyholder, RefusalError


def sign_payload(payload: bytes, kind: str, signer: Signer) -> str:
    envelope = Envelope(payload, kind, {})
    envelope.sign(signer)
    return json.dumps(envelope.to_dict(), indent=1) + "\n"


def parse_envelope(text: str, kind: str) -> Envelope:
    """Not verified."""
    try:
        envelope = Envelope.from_dict(json.loads(text))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, FormatError) as error:
        raise RefusalError("it is no DSSE envelope") from error
    if envelope.payload_type != kind or [type(keyid) for keyid in envelope.signatures] != [str]:
        raise RefusalError(f"it is not of the type {kind}, with one signature")
    return envelope


def check_signature(envelope: Envelope, holder: Keyholder) -> Keyholder:
    try:
        envelope.verify([holder.key], 1)
    except VerificationError as error:
        raise RefusalError(f"the signature of {holder} does not match: it was changed") from error
    return holder
