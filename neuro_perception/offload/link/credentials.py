"""The shared secret and the TLS files."""

import hashlib
import json
import os
import ssl
from pathlib import Path
from typing import NamedTuple

from neuro_perception.errors import InputError

MIN_SECRET_LENGTH = 16
_MAX_BYTES = 1 << 16


class TlsFiles(NamedTuple):
    """PEM."""

    authority: bytes
    key: bytes
    certificate: bytes


def read_token(secret_file: str) -> str:
    """The `authorization` header. Hashing lets a secret hold any character."""
    secret = _read_text(_path(secret_file)).strip()
    if len(secret) < MIN_SECRET_LENGTH or len(secret.splitlines()) > 1:
        raise InputError(
            f"{secret_file} must hold one line of at least {MIN_SECRET_LENGTH} characters, "
            "such as `openssl rand -hex 32` prints"
        )
    return "Bearer " + hashlib.sha256(secret.encode()).hexdigest()


def read_tls(tls_folder: str) -> TlsFiles:
    """Checked here, since gRPC would only say that it cannot bind or connect."""
    paths = [_path(tls_folder) / name for name in ("ca.pem", "key.pem", "cert.pem")]
    texts = [_read_text(path) for path in paths]
    authority, key, certificate = paths
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(authority)
    except ssl.SSLError:
        raise InputError(f"{authority} holds no PEM certificate") from None
    try:
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            f"{certificate} and {key} must be a PEM certificate and its key, with no password"
        ) from None
    return TlsFiles(*(text.encode() for text in texts))


def _path(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises on a typo


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {_MAX_BYTES:,} bytes")
        return data.decode(json.detect_encoding(data))  # Windows adds a BOM, or writes UTF-16.
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
