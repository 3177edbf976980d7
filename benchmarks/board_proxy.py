"""For board_soak.py: `HOST PORT` passes TCP on HOST to PORT on loopback.

SIGUSR1 starts and ends the delaying of replies, and SIGUSR2 their damaging.
"""

import contextlib
import random
import signal
import socket
import sys
import threading
import time

DELAY_S = 0.08  # For each piece that is read.
_PIECE_BYTES = 1 << 20
faults: set[int] = set()


def pump(source: socket.socket, sink: socket.socket, is_reply: bool) -> None:
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    buffer = memoryview(bytearray(_PIECE_BYTES))
    with contextlib.suppress(OSError):
        while size := source.recv_into(buffer):
            if is_reply and signal.SIGUSR1 in faults:
                time.sleep(DELAY_S)
            if is_reply and signal.SIGUSR2 in faults:
                buffer[random.randrange(size)] ^= 1 << random.randrange(8)
            sink.sendall(buffer[:size])
    for each in (source, sink):
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def main(host: str, port: str) -> None:
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda number, _: faults.symmetric_difference_update({number}))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    listener = socket.create_server((host, 0))
    print(f"Serving on {host}:{listener.getsockname()[1]}: a proxy", flush=True)
    while True:
        client, _ = listener.accept()
        try:
            server = socket.create_connection(("127.0.0.1", int(port)))
        except OSError:
            client.close()
            continue
        for arguments in ((client, server, False), (server, client, True)):
            threading.Thread(target=pump, args=arguments, daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
