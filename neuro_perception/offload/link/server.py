"""Puts a `BoardService` on a TCP port."""

import hmac
import resource
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.offload.link.config import ServerConfig
from neuro_perception.offload.link.credentials import read_tls, read_token
from neuro_perception.offload.link.rpc import METHOD, OPTIONS, SERVICE, grpc
from neuro_perception.offload.link.service import BoardService
from neuro_perception.offload.link.strangers import Strangers

MAX_REQUESTS = 16  # At one time. With the size of a frame, it bounds their memory.
MAX_CONNECTIONS = 512  # And at most half of the files that the process may open.
_OPTIONS = {
    **OPTIONS,
    "grpc.so_reuseport": 0,  # A second server must fail, not take half of the clients.
    "grpc.http2.max_ping_strikes": 0,
    "grpc.server_handshake_timeout_ms": 10_000,
}


class BoardServer:
    """Takes the port at once, so that a mistake shows before the slow opening of a device."""

    def __init__(self, config: ServerConfig) -> None:
        guards = [_SecretGuard(read_token(config.secret_file))] if config.secret_file else []
        tls = read_tls(config.tls_folder) if config.tls_folder else None
        most = min(MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        self._server = grpc.server(
            ThreadPoolExecutor(MAX_REQUESTS, "request"),
            interceptors=guards,
            options=[*_OPTIONS.items(), ("grpc.max_allowed_incoming_connections", most)],
            maximum_concurrent_rpcs=MAX_REQUESTS,
        )
        host = f"[{config.listen}]" if ":" in config.listen else config.listen
        wanted = f"{host}:{config.port}"
        try:
            if tls:
                pairs = [(tls.key, tls.certificate)]
                mutual = grpc.ssl_server_credentials(pairs, tls.authority, require_client_auth=True)
                port = self._server.add_secure_port(wanted, mutual)
            else:
                port = self._server.add_insecure_port(wanted)
        except RuntimeError as error:
            raise InputError(
                f"cannot listen on {wanted}: is the port taken, or the address another machine's?"
            ) from error
        self.address = f"{host}:{port}"
        self._strangers = Strangers(port)

    def start(self, service: BoardService) -> None:
        """Answer requests, on threads of its own."""

        def exchange(request: bytes, context: Any) -> Any:
            self._strangers.admit(context.peer())
            try:
                return service.answer(request, context.is_active)
            except InputError as error:
                return context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))

        methods = {METHOD: grpc.unary_unary_rpc_method_handler(exchange)}
        handler = grpc.method_handlers_generic_handler(SERVICE, methods)
        self._server.add_generic_rpc_handlers([handler])
        self._server.start()

    def stop(self) -> None:
        """Drop every connection. A run that the device has begun goes on."""
        self._strangers.close()
        self._server.stop(None)


class _SecretGuard(grpc.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._token = token.encode()
        # As a stream's handler, it is called without the request's body being read.
        self._refusal = grpc.stream_unary_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong secret")
        )

    def intercept_service(self, continuation: Callable[[Any], Any], call: Any) -> Any:
        shown = dict(call.invocation_metadata).get("authorization", "")
        is_known = hmac.compare_digest(shown.encode(), self._token)
        return continuation(call) if is_known else self._refusal
