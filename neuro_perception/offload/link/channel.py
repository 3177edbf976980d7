"""A client's connection to a board."""

import threading
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.offload.link.config import LinkConfig
from neuro_perception.offload.link.credentials import read_tls, read_token
from neuro_perception.offload.link.rpc import METHOD, OPTIONS, SERVICE, grpc
from neuro_perception.offload.link.task import LinkError

STALL_S = 1.0  # A request that waits this long in vain ends its connection.
_OPTIONS = {
    **OPTIONS,
    "grpc.enable_http_proxy": 0,  # A proxy that is set for the internet cannot reach the board.
    "grpc.service_config_disable_resolution": 1,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 2000,
    "grpc.min_reconnect_backoff_ms": 5000,  # Despite its name, the time that one attempt may take.
    "grpc.dns_min_time_between_resolutions_ms": 2000,
}


class Channel:
    """A `Transport` over gRPC, which connects again by itself, with back-off."""

    def __init__(self, config: LinkConfig) -> None:
        if not config.board:
            raise InputError("no board is named: set board to its HOST:PORT")
        self._config, self._metadata = config, []
        if config.secret_file:
            self._metadata.append(("authorization", read_token(config.secret_file)))
        self._tls = read_tls(config.tls_folder) if config.tls_folder else None
        self._lock, self._is_closed = threading.Lock(), False
        self._channel = self._open()

    def exchange(self, request: bytes, timeout_s: float) -> bytes:
        channel = self._channel
        try:
            call = channel.unary_unary(f"/{SERVICE}/{METHOD}")
            reply: bytes | None = call(request, timeout=timeout_s, metadata=self._metadata)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED and timeout_s >= STALL_S:
                self._replace(channel)
            raise LinkError(self._cause(error, timeout_s)) from None
        except ValueError:
            raise LinkError(f"the connection to {self._config.board} was given up") from None
        if reply is None:  # gRPC calls that a success.
            raise LinkError(f"a damaged reply: {self._config.board} ended the call with no frame")
        return reply

    def close(self) -> None:
        """Requests under way fail."""
        with self._lock:
            self._is_closed = True
            self._channel.close()

    def _open(self) -> Any:
        target, options = f"dns:///{self._config.board.replace('%', '%25')}", list(_OPTIONS.items())
        if self._tls:
            return grpc.secure_channel(target, grpc.ssl_channel_credentials(*self._tls), options)
        return grpc.insecure_channel(target, options)

    def _replace(self, stalled: Any) -> None:
        """Damage to HTTP/2's own framing can leave a connection that pings, but carries nothing."""
        with self._lock:
            if stalled is self._channel and not self._is_closed:
                self._channel = self._open()
                stalled.close()

    def _cause(self, error: Any, timeout_s: float) -> str:
        board, details = self._config.board, " ".join((error.details() or "").split())
        match error.code():
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return f"no answer from {board} within {timeout_s * 1000:.0f} ms"
            case grpc.StatusCode.UNAUTHENTICATED:
                lack = "has another secret" if self._metadata else "needs its secret file"
                return f"the board at {board} {lack}"
            case grpc.StatusCode.UNAVAILABLE:
                cause = details.rpartition("last error: ")[2].removeprefix("UNKNOWN: ")
                # A peer that speaks or trusts another TLS just hangs up.
                is_hung_up = "failed to connect" in details and "closed" in cause
                hint = "; do both ends use TLS from one authority, or neither?" * is_hung_up
                return f"cannot reach {board} ({cause}){hint}"
            case grpc.StatusCode.CANCELLED:
                return f"the connection to {board} was given up"
            case grpc.StatusCode.UNIMPLEMENTED:
                return f"the server at {board} is not `neuro-perception board`"
        return f"the request to {board} failed: {details}"
