"""Ed25519 keys. A private one is a PEM file that only its owner can read."""

import getpass
import os
import sys
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, NoEncryption
from securesystemslib.signer import CryptoSigner, SSlibKey

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, write_atomically

PASSPHRASE = "SIM2REAL_PASSPHRASE"


def public_key(hexadecimal: str) -> SSlibKey:
    return SSlibKey.from_crypto(Ed25519PublicKey.from_public_bytes(bytes.fromhex(hexadecimal)))


def public_half(signer: CryptoSigner) -> str:
    return str(signer.public_key.keyval["public"])


def ask_passphrase(path: Path, twice: bool = False) -> str:
    if passphrase := os.environ.get(PASSPHRASE):
        return passphrase
    if not sys.stdin.isatty():
        raise InputError(f"{path} takes a passphrase, and there is no terminal to ask on. Set {PASSPHRASE}.")
    passphrase = getpass.getpass(f"Passphrase for {path}: ")
    if not passphrase or (twice and passphrase != getpass.getpass("Once more: ")):
        raise InputError("The passphrase is empty, or the two differ. Try again.")
    return passphrase


def create_key(path: Path, passphrase: str | None = None) -> CryptoSigner:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and a key is never replaced. Name another file.")
    key = Ed25519PrivateKey.generate()
    lock = BestAvailableEncryption(passphrase.encode()) if passphrase else NoEncryption()
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    write_atomically(path, pem, 0o600)
    return CryptoSigner(key)


def read_key(path: Path) -> CryptoSigner:
    text = read_text(path, 2**20)
    if path.stat().st_mode & 0o077:
        raise InputError(f"{path} can be read by other users. If nobody has, run: chmod 600 {path}")
    passphrase = ask_passphrase(path).encode() if "ENCRYPTED" in text else None
    try:
        key = serialization.load_pem_private_key(text.encode(), passphrase)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        fix = "The passphrase is wrong, or it is damaged." if passphrase else "Use one of `sim2real keygen`."
        raise InputError(f"{path} cannot be opened as a private key. {fix}") from error
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is no Ed25519 key. Make one with `sim2real keygen`.")
    return CryptoSigner(key)
