"""Where the lab and the program under test are, and how test processes take turns in it."""

import fcntl
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml

from . import wait

if "PODCOST_LAB" not in os.environ:
    raise RuntimeError("these tests need a lab: start them with tests/cluster/run")

ROOT = Path(__file__).resolve().parents[3]
DIR = Path(os.environ["PODCOST_LAB"])
CA_FILE = DIR / "tls.crt"
API_HOST = "10.96.0.1"


def _reporting_to_files(binary: Path) -> Path:
    """A script that becomes `binary`, with its sanitizers' reports going to files beside the script.

    A script, because tests give podcost environments of their own. One for each test process, which runs one test at a
    time, so that a report names its test.
    """
    script = Path(tempfile.mkdtemp(prefix="sanitized-", dir=DIR), "podcost")
    log = f'log_path="{script.with_name("report")}"'
    # Beside ASan, GCC's UBSan writes only to stderr. So it aborts, and ASan files a report on that.
    asan = f"{log}:detect_leaks=1:handle_abort=1:detect_stack_use_after_return=1"
    ubsan = f"{log}:halt_on_error=1:abort_on_error=1:print_stacktrace=1"
    script.write_text(
        f"#!/bin/bash\nexport ASAN_OPTIONS={shlex.quote(asan)} UBSAN_OPTIONS={shlex.quote(ubsan)}\n"
        f'exec -a "$0" {shlex.quote(str(binary))} "$@"\n'
    )
    script.chmod(0o755)
    return script


_SANITIZED = "PODCOST_SANITIZED" in os.environ
_PROGRAM = Path(os.environ.get("PODCOST_BINARY", ROOT / "build/podcost"))
BINARY = _reporting_to_files(_PROGRAM) if _SANITIZED else _PROGRAM


def take_sanitizer_reports() -> list[str]:
    """Those written since the last call, by any podcost that this process has started, even through kubectl."""
    files = sorted(BINARY.parent.glob("report.*")) if _SANITIZED else []
    reports = [file.read_text(errors="replace") for file in files]
    for file in files:
        file.unlink()
    return reports


def admin_token() -> str:
    return str(yaml.safe_load((DIR / "admin.kubeconfig").read_text())["users"][0]["user"]["token"])


def run(*argv: object, check: bool = True, timeout: float = 300, **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a program to its end. kubectl and helm act as the administrator."""
    words = [str(word) for word in argv]
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout, check=False, **options)
    assert not check or done.returncode == 0, f"{' '.join(words)} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def podcost(*arguments: object, **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a podcost command as from a user's shell; the options are those of `run`."""
    return run(BINARY, *arguments, **options)


def on_node(node: str, script: str) -> str:
    """The output of a root shell's script on a real node."""
    return run(ROOT / "tests/lab/cluster", "node", DIR, node.removeprefix("node"), script).stdout


def signal_api_server(number: int = signal.SIGKILL) -> None:
    """For exclusive tests. The lab starts a dead API server again; `Api.await_ready` waits for that."""
    os.kill(int((DIR / "apiserver.pid").read_text()), number)


@contextmanager
def api_server_away() -> Iterator[None]:
    """For exclusive tests: it is killed, and started again only afterwards."""
    marker = DIR / "apiserver.away"
    marker.touch()
    try:
        signal_api_server()
        yield
    finally:
        marker.unlink()


def restart_controllers() -> None:
    """After an outage of the API server, the old controller-manager's watches can lag for a minute."""
    pid_file = DIR / "controller-manager.pid"
    old = pid_file.read_text()
    os.kill(int(old), signal.SIGKILL)
    wait.until(lambda: pid_file.read_text() not in ("", old), "a new controller-manager")


def set_controller_rate(default: bool) -> None:
    """Kubernetes' default of 20 requests a second, or the lab's 500. A change restarts the controller-manager."""
    marker = DIR / "controller-manager.default-rate"
    with lock("controller-manager"):
        if marker.exists() == default:
            return
        if default:
            marker.touch()
        else:
            marker.unlink()
        restart_controllers()


@contextmanager
def lock(name: str, shared: bool = False) -> Iterator[None]:
    with open(DIR / f"{name}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


def is_locked(name: str) -> bool:
    with open(DIR / f"{name}.lock", "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@contextmanager
def turn(group: str | None) -> Iterator[None]:
    """Tests of one group run side by side, and never beside those of another. With no group, a test runs alone."""
    with lock("turn", shared=group is not None), ExitStack() as joined:
        # Polled, so that a group which has begun runs to its end: each change of group restarts processes.
        while group is not None:
            with lock("groups"):
                others = {file.stem for file in DIR.glob("group-*.lock")} - {f"group-{group}"}
                if not any(map(is_locked, others)):
                    joined.enter_context(lock(f"group-{group}", shared=True))
                    break
            time.sleep(0.2)
        yield


def once(name: str, version: str, action: Callable[[], object]) -> None:
    """Does `action`, unless some process has already done this version of it in this lab."""
    marker = DIR / f"{name}.done"
    with lock(name):
        if not marker.exists() or marker.read_text() != version:
            action()
            marker.write_text(version)


def next_number() -> int:
    """A number that no other caller in this lab gets."""
    counter = DIR / "counter"
    with lock("counter"):
        number = int(counter.read_text()) + 1 if counter.exists() else 1
        counter.write_text(str(number))
    return number
