"""gRPC, as both ends set it up."""

import os

from neuro_perception.offload.link.frames import MAX_FRAME_BYTES

# gRPC reads these as it loads. Its log would bury our one-line errors, and nothing here forks.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc

__all__ = ["METHOD", "OPTIONS", "SERVICE", "grpc"]

SERVICE, METHOD = "neuro_perception.Board", "Exchange"
OPTIONS = {
    "grpc.max_receive_message_length": MAX_FRAME_BYTES,
    "grpc.http2.lookahead_bytes": 4 << 20,  # A whole sweep, without waiting for a window.
    # Pings find a frozen peer or a cut cable, however long a request's own deadline is.
    "grpc.keepalive_time_ms": 2000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
}
