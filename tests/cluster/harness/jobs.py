"""Workers that run jobs and follow the drain contract, with an exact record of the jobs that deletions cut short."""

import math
import random
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from . import wait
from .api import Json
from .endpoint import Program, Programs, Visit

_RESUMES_AFTER_SECONDS = 60


def between(shortest: float, longest: float) -> Callable[[], float]:
    """Job lengths that are spread evenly over the orders of magnitude."""
    chance = random.Random(1)
    return lambda: math.exp(chance.uniform(math.log(shortest), math.log(longest)))


class Worker(Program):
    """Takes its next job at once, unless it drains. Its state is brought up to date whenever somebody looks."""

    def __init__(self, crew: "Crew", pod: Json) -> None:
        self.name: str = pod["metadata"]["name"]
        self.labels: dict[str, str] = pod["metadata"].get("labels", {})
        self.calls: list[str] = []  # the paths that were sent a POST
        self.ended_at: float | None = None
        self.was_drained = False
        self._crew = crew
        self.busy_until = time.monotonic() + crew.length()
        self._drains_until = -math.inf

    def _catch_up(self, now: float) -> None:
        if self.ended_at is not None:
            return
        if now >= self._drains_until > self.busy_until:
            self.busy_until = self._drains_until
        while self.busy_until <= now and not self.drains():
            self.busy_until += self._crew.length()

    def drains(self) -> bool:
        return self.ended_at is None and time.monotonic() < self._drains_until

    def finish_job(self) -> None:
        self.busy_until = time.monotonic()

    def restart(self) -> None:
        """The new process knows of no drain, and takes a job."""
        with self._crew.mutex:
            self._drains_until = -math.inf
            self.busy_until = time.monotonic() + self._crew.length()

    def answer(self, visit: Visit) -> Any:
        method, path, _ = visit.line.split()
        with self._crew.mutex:
            now = time.monotonic()
            self._catch_up(now)
            if method == "POST":
                self.calls.append(path)
                self._drains_until = math.inf if path == "/drain" else min(now, self._drains_until)
            elif self._drains_until < math.inf:
                told = visit.headers.get("podcost-drain") == "true"
                self._drains_until = now + _RESUMES_AFTER_SECONDS if told else min(now, self._drains_until)
            self._catch_up(now)
            self.was_drained |= self.drains()
            self._crew.note_change()
            return int(self.busy_until > now)

    def end(self) -> None:
        with self._crew.mutex:
            if self.ended_at is None:
                now = time.monotonic()
                self._catch_up(now)
                self.ended_at = min(max(now, self.busy_until), now + self._crew.grace)
                self._crew.note_change()


class Crew(Programs):
    """The workers of one workload. A deletion kills at once, unless they have `grace` seconds to end their job."""

    def __init__(self, length: Callable[[], float] = lambda: math.inf, grace: float = 0) -> None:
        self.grace = grace
        self.length = length
        self.mutex = threading.RLock()
        self.workers: list[Worker] = []
        self.most_draining = 0
        self.fewest_working = math.inf  # since `watch_from_now`

    def start(self, pod: Json) -> Program:
        with self.mutex:
            self.workers.append(worker := Worker(self, pod))
            return worker

    def watch_from_now(self) -> None:
        with self.mutex:
            self.most_draining, self.fewest_working = 0, math.inf

    def note_change(self) -> None:
        draining = len(self.draining())
        self.most_draining = max(self.most_draining, draining)
        self.fewest_working = min(self.fewest_working, len(self.alive()) - draining)

    def alive(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.ended_at is None]

    def draining(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.drains()]

    def deleted(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.ended_at is not None]

    def named(self, name: str) -> Worker:
        """The latest, since a StatefulSet uses a name again."""
        return next(worker for worker in reversed(self.workers) if worker.name == name)

    def await_draining(self, count: int, timeout: float = wait.PATIENCE) -> list[Worker]:
        wait.until_equal(lambda: len(self.draining()), count, "the number of draining workers", timeout)
        return self.draining()

    def await_deleted(self, count: int, timeout: float = wait.PATIENCE) -> list[Worker]:
        wait.until_equal(lambda: len(self.deleted()), count, "the number of deleted workers", timeout)
        return self.deleted()

    def finish(self, workers: Sequence[Worker]) -> None:
        """Ends their jobs. Their pods must then be deleted, and no other, with no job lost."""
        expected = {*self.deleted(), *workers}
        assert not any(worker.ended_at for worker in workers), "a pod was deleted before its job had ended"
        for worker in workers:
            worker.finish_job()
        assert set(self.await_deleted(len(expected))) == expected
        assert self.lost() == []

    def lost(self) -> list[str]:
        """The pods that were deleted in the middle of a job."""
        return [each.name for each in self.workers if each.ended_at is not None and each.busy_until > each.ended_at]
