"""Settings of the two ends of the link, and of the fall-back."""

import ipaddress
import re
from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.settings import Settings, setting

_ADDRESS = re.compile(r"(\w[\w.-]*|\[[0-9a-f:.]+(?:%[\w.-]+)?\]):(\d{1,5})", re.ASCII | re.I)


@dataclass(frozen=True, kw_only=True)
class AccessConfig(Settings):
    """What either end shows or demands."""

    secret_file: str = setting("", "A file with the secret that the board and its clients share.")
    tls_folder: str = setting("", "For mutual TLS: a folder with ca.pem, cert.pem and key.pem.")


@dataclass(frozen=True, kw_only=True)
class LinkConfig(AccessConfig):
    """Which board a client asks."""

    board: str = setting("", "HOST:PORT of the board's server.")

    def __post_init__(self) -> None:
        super().__post_init__()
        found = _ADDRESS.fullmatch(self.board)
        if self.board and not (found and 0 < int(found[2]) < 1 << 16):
            raise InputError(
                f"board must be HOST:PORT, as in 192.168.2.99:7970, not {self.board!r}"
            )


@dataclass(frozen=True, kw_only=True)
class ServerConfig(AccessConfig):
    """Where a board listens."""

    listen: str = setting("127.0.0.1", "The IP address; beyond loopback it needs a secret or TLS.")
    port: int = setting(7970, "The TCP port; 0 for any that is free.", limits=(0, 65535))

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            address = ipaddress.ip_address(self.listen)
        except ValueError:
            raise InputError(f"listen must be an IP address, not {self.listen!r}") from None
        if not (address.is_loopback or self.secret_file or self.tls_folder):
            raise InputError(
                f"anyone who can reach {self.listen} could use the board: "
                "give --secret-file or --tls-folder"
            )


@dataclass(frozen=True, kw_only=True)
class FallbackConfig(Settings):
    """When to leave the board, and when to go back."""

    deadline_s: float = setting(
        0.05, "Longest wait for the board's answer to a sweep.", limits=(0.001, 86400.0)
    )
    check_every: int = setting(
        50, "Every n-th answer is computed on the CPU too, and compared.", limits=(1, 1_000_000)
    )
    steady_s: float = setting(
        2.0, "How long the board must pass probes before it serves.", limits=(0.0, 3600.0)
    )


@dataclass(frozen=True, kw_only=True)
class OfflineFallbackConfig(FallbackConfig):
    """For a command, where nothing is urgent and simulated RTL takes minutes."""

    deadline_s: float = setting(
        3600.0, "Longest wait for the board's answer to a sweep.", limits=(0.001, 86400.0)
    )
