"""`bridge.py PORT SOCKET COMMAND…` runs the command and forwards a loopback port to the unix socket."""

import os
import socket
import sys
import threading
from contextlib import suppress


def forward(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        for chunk in iter(lambda: source.recv(65536), b""):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def connect(client: socket.socket, path: str) -> None:
    with client, socket.socket(socket.AF_UNIX) as gateway, suppress(OSError):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        gateway.connect(path)
        threading.Thread(target=forward, args=(client, gateway), daemon=True).start()
        forward(gateway, client)


def serve(listener: socket.socket, path: str) -> None:
    """Accept connections until the listener is closed."""
    with suppress(OSError):
        while True:
            threading.Thread(target=connect, args=(listener.accept()[0], path), daemon=True).start()


def main() -> None:
    port, path, *command = sys.argv[1:]
    listener = socket.create_server(("127.0.0.1", int(port)))
    if os.fork():
        os.execv(command[0], command)
    for stream in range(3):
        os.close(stream)
    serve(listener, path)


if __name__ == "__main__":
    main()
