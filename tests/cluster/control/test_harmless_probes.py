"""A probe never disturbs the program that it asks."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import wait, web
from harness.workloads import PORT, probed


def test_a_server_that_takes_one_connection_at_a_time_answers_health_checks_while_it_is_polled(sim, node):
    paths = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # so it stays with a client until that one leaves

        def do_GET(self):
            paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", "1")
            self.end_headers()
            self.wfile.write(b"7")

    pod = sim.pod(node, "worker", probed(), None)
    server = HTTPServer((pod.ip(), PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sim.undo.callback(server.server_close)
    sim.undo.callback(server.shutdown)
    sim.agent(node)
    for _ in range(8):
        wait.until(lambda: paths[-1:] == ["/cost"], "another probe")
        assert web.fetch(web.host_port(pod.ip(), PORT), "/healthz").status == 200
    pod.await_cost(7)
