"""A TCP relay on loopback that counts what a client sends, and can make the server's answers late."""

import socket
import threading
import time
from contextlib import suppress


class Relay:
    def __init__(self, address: str) -> None:
        self.sent, self.delay = 0, 0.0
        self._port = int(address.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            client = self._listener.accept()[0]
            server = socket.create_connection(("127.0.0.1", self._port))
            for source, sink in ((client, server), (server, client)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._copy, args=[source, sink, source is client], daemon=True).start()

    def _copy(self, source: socket.socket, sink: socket.socket, upward: bool) -> None:
        with source, suppress(OSError):
            while data := source.recv(1 << 20):
                if upward:
                    self.sent += len(data)
                elif len(data) > 500:  # an answer, and not HTTP/2's own chatter
                    time.sleep(self.delay)
                sink.sendall(data)
