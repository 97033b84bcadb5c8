"""The API server's own record of what service accounts asked of it."""

import json
import time
from dataclasses import dataclass
from datetime import datetime

from . import lab

WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection"}
_CONTROLLERS = "system:serviceaccounts:kube-system"
_LOG = lab.DIR / "log/audit"


@dataclass(frozen=True)
class Request:
    time: float  # when it arrived, as by time.time()
    account: str  # "podcost-agent"
    node: str  # that of the pod to which the token is bound
    verb: str
    resource: str  # "pods", "pods/resize"
    namespace: str
    name: str
    code: int
    uri: str


def _parse(line: bytes, controllers: bool) -> Request | None:
    entry = json.loads(line)
    if (_CONTROLLERS in entry["user"]["groups"]) != controllers:
        return None
    if entry["stage"] != ("ResponseStarted" if entry["verb"] == "watch" else "ResponseComplete"):
        return None
    target = entry.get("objectRef", {})
    return Request(
        time=datetime.fromisoformat(entry["requestReceivedTimestamp"]).timestamp(),
        account=entry["user"]["username"].rpartition(":")[2],
        node=entry["user"].get("extra", {}).get("authentication.kubernetes.io/node-name", [""])[0],
        verb=entry["verb"],
        resource="/".join(target[part] for part in ("resource", "subresource") if part in target),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        code=entry.get("responseStatus", {}).get("code", 0),
        uri=entry["requestURI"],
    )


class Audit:
    """The requests that have arrived since this was made. Other tests' are among them: filter by node or namespace.

    They are those of podcost's and the tests' service accounts. With `controllers`, they are instead the deletions and
    evictions of pods by Kubernetes' own, such as "replicaset-controller".

    A request is logged just after its reply is sent, and a watch when it starts.
    """

    def __init__(self, controllers: bool = False) -> None:
        self._controllers = controllers
        self._offset = _LOG.stat().st_size
        self._began = time.time()
        self._requests: list[Request] = []

    def requests(self, **fields: object) -> list[Request]:
        """Those whose fields have the given values, in the order of their arrival, which the log does not keep."""
        with _LOG.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                request = _parse(line, self._controllers) if line.startswith(b'{"kind":"Event"') else None
                if request and request.time >= self._began:
                    self._requests.append(request)
        self._requests.sort(key=lambda each: each.time)
        return [each for each in self._requests if all(getattr(each, key) == value for key, value in fields.items())]

    def writes(self, **fields: object) -> list[Request]:
        """Attempts to store something, refused ones too. Reviews store nothing."""
        asked = self.requests(**fields)
        return [each for each in asked if each.verb in WRITE_VERBS and not each.resource.endswith("reviews")]
