"""Slow, oversized and malformed requests to the agent's own port."""

import contextlib
import select
import socket

from harness import wait
from harness.simulation import AGENT_PORT

from .faults import Trial

MOST_CONNECTIONS = 256
POST = b"POST /v1/probe HTTP/1.1\r\nHost: agent\r\n"


def with_body(body):
    return POST + b"Content-Length: %d\r\n\r\n" % len(body) + body


# By what is wrong: the request, the status, and a word of the answer.
BAD_REQUESTS = {
    "one huge header": (POST + b"X: " + b"x" * 9000 + b"\r\n\r\n", 431, "headers"),
    "many headers": (POST + b"X: y\r\n" * 4000 + b"\r\n", 431, "headers"),
    "a path without end": (b"GET /" + b"x" * 20_000, 431, "headers"),
    "a huge body announced": (POST + b"Content-Length: 1000000000000\r\n\r\n", 413, "256 KiB"),
    "a byte too many": (with_body(b" " * (256 * 1024 + 1)), 413, "256 KiB"),
    "too many chunks": (POST + b"Transfer-Encoding: chunked\r\n\r\n" + b"400\r\n%1024s\r\n" % b"" * 300, 413, "KiB"),
    "deep JSON": (with_body(b"[" * 100_000 + b"]" * 100_000), 400, ""),
    "a negative length": (POST + b"Content-Length: -1\r\n\r\n", 400, "HTTP"),
    "not HTTP": (bytes(range(256)) + b"\r\n\r\n", 400, "HTTP"),
}


def connect(trial):
    connection = socket.create_connection((trial.agent.pod.ip(), AGENT_PORT), wait.PATIENCE)
    return trial.sim.undo.enter_context(connection)


def is_closed(connection):
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


def test_oversized_and_malformed_requests_are_refused_with_the_cause(sim, node):
    trial = Trial(sim, node, proxied=False).settle()
    for name, (request, status, word) in BAD_REQUESTS.items():
        connection = connect(trial)
        connection.sendall(request)
        head, _, body = connection.recv(4096).decode().partition("\r\n\r\n")
        assert head.startswith(f"HTTP/1.1 {status} "), name
        assert word in body, name
    trial.change_everything()
    trial.verify()


def test_a_client_that_says_nothing_or_drips_is_dropped(sim, node):
    trial = Trial(sim, node, proxied=False).settle()
    silent, in_headers, in_body = (connect(trial) for _ in range(3))
    in_headers.sendall(POST + b"X: ")
    in_body.sendall(POST + b"Content-Length: 100000\r\n\r\n")
    trial.change_everything()

    def drip():
        for connection in (in_headers, in_body):
            with contextlib.suppress(OSError):
                connection.send(b"x")
        return [is_closed(connection) for connection in (silent, in_headers, in_body)]

    wait.until_equal(drip, [True] * 3, "whether the agent has hung up on each")
    trial.verify()


def test_a_crowd_of_slow_clients_keeps_no_one_out(sim, node):
    trial = Trial(sim, node, proxied=False).settle()
    descriptors = trial.agent.metrics().value("process_open_fds")
    half_sent = with_body(b" " * 100_000)[:50_000]
    never_read = b"GET /metrics HTTP/1.1\r\nHost: agent\r\n\r\n" * 200
    for number in range(200):
        with contextlib.suppress(ConnectionError):
            connect(trial).sendall(never_read if number % 20 == 0 else half_sent)
    for _ in range(2 * MOST_CONNECTIONS):
        connect(trial)
    assert trial.agent.status("/healthz") == 200
    assert trial.agent.metrics().value("process_open_fds") < descriptors + MOST_CONNECTIONS + 18
    trial.change_everything()
    trial.verify()
