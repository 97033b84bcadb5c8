"""A stand-in for a pod's HTTP server, whose replies a test controls down to the byte."""

import abc
import contextlib
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import lab, wait, web

# Answers one request on a socket, and says whether the connection stays open for another.
Behaviour = Callable[[socket.socket], bool]
_LONGEST_REPLY_SECONDS = 120


def reply(body: Any, status: str = "200 OK", headers: dict[str, str] | None = None) -> Behaviour:
    """An HTTP/1.1 reply. A body that is neither bytes nor a string is sent as JSON."""
    if not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    headers = {"Content-Length": str(len(body)), **(headers or {})}
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return raw(f"HTTP/1.1 {status}\r\n{fields}\r\n".encode() + body, keep_open=True)


def raw(*pieces: bytes, keep_open: bool = False, pause: float = 0) -> Behaviour:
    """Exactly these bytes, with a pause before each piece."""

    def send(connection: socket.socket) -> bool:
        for piece in pieces:
            if pause:
                time.sleep(pause)
            connection.sendall(piece)
        return keep_open

    return send


def hang(connection: socket.socket) -> bool:
    """Says nothing until the client gives up."""
    connection.settimeout(_LONGEST_REPLY_SECONDS)
    connection.recv(1)
    return False


def endless(piece: bytes, pause: float = 0, start: bytes = b"HTTP/1.1 200 OK\r\n\r\n") -> Behaviour:
    """Sends `start`, then `piece` again and again until the client gives up."""

    def send(connection: socket.socket) -> bool:
        deadline = time.monotonic() + _LONGEST_REPLY_SECONDS
        connection.sendall(start)
        while time.monotonic() < deadline:
            connection.sendall(piece)
            time.sleep(pause)
        return False

    return send


drip = endless(b" ", pause=0.1)


@dataclass(frozen=True)
class Visit:
    time: float  # as by time.monotonic()
    line: str  # "GET /cost HTTP/1.1"
    headers: dict[str, str]  # by lower-case name


class Program(abc.ABC):
    """For replies that depend on the request. It serves one connection at a time."""

    @abc.abstractmethod
    def answer(self, visit: Visit) -> Any:
        """A body, or a Behaviour."""

    def end(self) -> None:  # noqa: B027
        """Its pod is being deleted."""


class Programs(abc.ABC):
    @abc.abstractmethod
    def start(self, pod: dict[str, Any]) -> Program:
        """For each pod as it starts."""


def _behaviour_of(answer: Any) -> Behaviour:
    return answer if callable(answer) else reply(answer)


def _asks_to_close(connection: socket.socket) -> bool:
    """By a request that has come already."""
    with contextlib.suppress(OSError):
        return b"Connection: close" in connection.recv(1024, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    return False


class Endpoint:
    """Listens until `close`. It speaks TLS to a client that does, with a certificate for another host."""

    def __init__(self, ip: str, port: int, answer: Any = 0) -> None:
        self.address = web.host_port(ip, port)
        self.visits: list[Visit] = []
        self.connections = 0
        self.tls_connections = 0
        self.serve(answer)
        self._listener = socket.create_server((ip, port), family=socket.AF_INET6 if ":" in ip else socket.AF_INET)
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit it
        self._open: set[socket.socket] = {self._listener}
        threading.Thread(target=self._accept, daemon=True).start()

    def serve(self, answer: Any) -> None:
        """From now on answers with this Program, this Behaviour, or this body."""
        self._is_fixed = not callable(answer)
        self._behaviour: Program | Behaviour = answer if isinstance(answer, Program) else _behaviour_of(answer)

    def await_visits(self, more: int) -> None:
        """Waits for that many further requests. The reply to all but the last has then been dealt with."""
        goal = len(self.visits) + more
        wait.until(
            lambda: len(self.visits) >= goal, f"{more} more requests to {self.address}", wait.PATIENCE + 5 * more
        )

    def close(self) -> None:
        if isinstance(self._behaviour, Program):
            self._behaviour.end()
        for each in list(self._open):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections += 1
                self._open.add(connection)
                if isinstance(self._behaviour, Program) or (self._is_fixed and _asks_to_close(connection)):
                    self._converse(connection)  # in order, and hundreds of them without a thread for each probe
                else:
                    threading.Thread(target=self._converse, args=(connection,), daemon=True).start()

    def _converse(self, plain: socket.socket) -> None:
        with plain, contextlib.suppress(OSError):
            if plain.recv(1, socket.MSG_PEEK) == b"\x16":
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(lab.CA_FILE, lab.DIR / "tls.key")
                with context.wrap_socket(plain.dup(), server_side=True) as secure:
                    self.tls_connections += 1
                    self._answer(secure)
            else:
                self._answer(plain)
        self._open.discard(plain)

    def _answer(self, connection: socket.socket) -> None:
        with connection.makefile("r", encoding="latin-1", newline="\n") as lines:
            while first := lines.readline().strip():
                fields = (line.partition(":") for line in iter(lambda: lines.readline().strip(), ""))
                headers = {name.lower(): value.strip() for name, _, value in fields}
                behaviour = self._behaviour  # before the visit shows, so a test that saw it changes only later replies
                self.visits.append(visit := Visit(time.monotonic(), first, headers))
                if isinstance(behaviour, Program):
                    behaviour = _behaviour_of(behaviour.answer(visit))
                if not behaviour(connection):
                    return
