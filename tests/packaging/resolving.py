"""resolving.py ROOTFS: runs the image's agent where the API server's address is a name, and prints what it did.

It needs network and mount namespaces of its own. The name server there knows one name, until it stops answering.
"""

import json
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

QUESTION = b"\x0akubernetes\x07default\x03svc\x07cluster\x05local\x00"
silent = threading.Event()
unanswered: list[bytes] = []


def serve_names(server: socket.socket) -> None:
    while True:
        query, client = server.recvfrom(512)
        question = query[12 : query.index(b"\0", 12) + 5]
        if silent.is_set():
            unanswered.append(question)
            continue
        known, wants_ipv4 = question.startswith(QUESTION), question.endswith(b"\0\1\0\1")
        answer = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4\x7f\0\0\2" if known and wants_ipv4 else b""
        header = query[:2] + bytes([0x81, 0x80 if known else 0x83, 0, 1, 0, bool(answer), 0, 0, 0, 0])
        server.sendto(header + question + answer, client)


def main() -> None:
    root = Path(sys.argv[1])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for folder in ("etc", "dev"):
        (root / folder).mkdir(exist_ok=True)
    (root / "dev/urandom").touch()
    subprocess.run(["mount", "--bind", "/dev/urandom", root / "dev/urandom"], check=True)
    # One look-up that gets no answer outlasts the test.
    options = "nameserver 127.0.0.1\nsearch svc.cluster.local cluster.local\noptions ndots:5 timeout:30 attempts:5\n"
    (root / "etc/resolv.conf").write_text(options)
    for name in ("token", "ca.crt"):
        (root / name).write_text("none")
    names = socket.socket(type=socket.SOCK_DGRAM)
    names.bind(("127.0.0.1", 53))
    threading.Thread(target=serve_names, args=(names,), daemon=True).start()
    api = socket.create_server(("127.0.0.2", 443))
    api.settimeout(60)

    flags = ["--node-name=a", "--service-account-dir=/", "--listen=127.0.0.1:9753", "--watch-timeout=1s"]
    command = ["/podcost", "agent", *flags]
    environment = ["env", "KUBERNETES_SERVICE_HOST=kubernetes.default.svc"]
    with subprocess.Popen([*environment, "chroot", "--userspec=64753:64753", root, *command]) as agent:
        try:
            connection, _ = api.accept()
            silent.set()
            connection.close()
            api.close()
            deadline, status = time.monotonic() + 100, ""
            while "no answer from DNS" not in status and time.monotonic() < deadline:
                time.sleep(0.2)
                status = urllib.request.urlopen("http://127.0.0.1:9753/v1/status", timeout=30).read().decode()
            print(json.dumps({"unanswered": len(unanswered), **json.loads(status)}))
        finally:
            agent.kill()


if __name__ == "__main__":
    main()
