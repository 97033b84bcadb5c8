"""`podcost check`, against real sockets and files."""

import json

import pytest

from harness import endpoint, lab

from . import replies


@pytest.fixture(scope="module")
def server():
    listening = endpoint.Endpoint("127.0.0.1", 20000 + lab.next_number() % 10000)
    yield listening
    listening.close()


def check(*arguments, **options):
    return json.loads(lab.podcost("check", *arguments, "-o", "json", **options).stdout)


def refusal(*arguments):
    """The one line that it fails with."""
    done = lab.podcost("check", *arguments, check=False)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.isprintable()
    return line


@pytest.mark.parametrize("name", replies.GOOD)
def test_it_reads_a_reply(server, name):
    server.serve(replies.GOOD[name])
    assert check(f"http://{server.address}/cost", "--timeout=30s")["cost"] == 42


@pytest.mark.parametrize("name", replies.BAD)
def test_it_refuses_a_bad_reply_in_one_line_and_in_json(server, name):
    server.serve(replies.BAD[name][0])
    url = f"http://{server.address}/cost"
    line = refusal(url, "--timeout=30s")
    as_json = lab.podcost("check", url, "--timeout=30s", "-o", "json", check=False)
    assert as_json.returncode == 1
    assert json.loads(as_json.stdout)["error"] in line


def test_it_reads_the_same_bodies_from_files(tmp_path):
    for name, body in replies.BODIES.items():
        (tmp_path / name).write_bytes(body)
    assert {name: check(tmp_path / name)["cost"] for name in replies.BODIES} == dict.fromkeys(replies.BODIES, 42)


def test_it_speaks_https_as_the_agent_does(server):
    server.serve(42)
    assert check(f"https://{server.address}/cost", "--timeout=30s")["cost"] == 42
    assert server.tls_connections == 1


def test_it_shows_the_readings_and_the_arithmetic():
    options = ("-", "--expression=queue.active / 2", "--multiplier=3")
    result = check(*options, input=replies.JSON)
    assert (result["cost"], result["value"], result["format"]) == (5, 1.5, "json")
    assert result["readings"] == {"cost": 42, "queue.active": 3}
    assert "queue.active" in lab.podcost("check", *options, input=replies.JSON).stdout


def test_each_failure_names_its_cause(server, tmp_path):
    url = f"http://{server.address}/cost"
    for answer, flags, cause in [
        (endpoint.reply("", "404 Not Found"), [], "404"),
        (endpoint.reply("", "302 Found", {"Location": "/elsewhere"}), [], "redirect"),
        (replies.BAD["json-too-large"][0], [], "256 KiB"),
        (endpoint.endless(b"filler 1\n" * 8000), [], "8 MiB"),
        ("[" * 65 + "]" * 65, [], "64"),
        ({"jobs": 1}, ["--expression=jbos"], "jbos"),
        ({"jobs": 1}, ["--expression=jobs +"], "expected"),
    ]:
        server.serve(answer)
        assert cause in refusal(url, "--timeout=30s", *flags)
    server.serve(endpoint.hang)
    assert "within 200ms" in refusal(url, "--timeout=200ms")
    assert "connect" in refusal("http://127.0.0.1:1/cost").lower()
    assert "missing.json" in refusal(tmp_path / "missing.json")


def test_a_pods_text_never_reaches_the_terminal_as_control_characters():
    shown = lab.podcost("check", "-", input=json.dumps({"cost": 1, "\x1b[2Jname\x9b": 2})).stdout
    assert "name" in shown
    assert shown.replace("\n", "").isprintable()


def test_it_lists_a_status_pages_readings():
    result = check("-", '--expression=["Open files"] + Writing', input="Open files: 7\nReading: 1 Writing: 8\n")
    assert (result["cost"], result["format"], result["notes"]) == (15, "status", [])
    assert result["readings"] == {'["Open files"]': 7, "Reading": 1, "Writing": 8}


@pytest.mark.parametrize(
    ("body", "expression", "note"),
    [
        ('open{proxy="shop"} 3\n', 'open{frontend="shop"}', "no series has the label frontend"),
        ('{"jobs": [{"state": "busy"}]}', 'count(jobs[*]{status="busy"})', "no object has the member status"),
        ('{"jobs": 3}', "jbos or 0", "only `or 0` gives a value"),
    ],
)
def test_it_says_when_a_zero_may_not_mean_idle(body, expression, note):
    options = ("-", f"--expression={expression}")
    result = check(*options, input=body)
    (said,) = result["notes"]
    assert result["cost"] == 0
    assert note in said
    assert said in lab.podcost("check", *options, input=body).stdout


@pytest.mark.parametrize(
    ("expression", "advised", "cause"),
    [
        ("transfers", True, "no reading transfers"),
        ("current", True, "no reading current"),
        ("time() - min(idle[*].began)", True, "no time"),
        ("cost", False, "no reading cost"),
        ("wrokers", False, "did you mean workers?"),
        ("jobs[*].aeg", False, "did you mean jobs[*].age?"),
        ("jobs.age", False, "needs [*]"),
        ("state", False, "it is text"),
        ("jobs", False, "count()"),
        ("workers / 0", False, "divides by zero"),
        ("cgroup.processes", False, "only the agent"),
    ],
)
def test_it_advises_or_zero_only_where_the_reading_may_truly_be_absent(server, expression, advised, cause):
    server.serve({"workers": 2, "state": "busy", "current": None, "jobs": [{"age": 4}], "idle": []})
    line = refusal(f"http://{server.address}/cost", "--timeout=30s", f"--expression={expression}")
    assert cause in line
    assert ("or 0" in line) == advised


def test_it_sends_a_pods_headers_and_closes_its_connection_unless_told(server):
    server.serve(42)
    url = f"http://{server.address}/cost"
    check(url, "--timeout=30s", "--header", "Host: shop.example.com", "-H", "X-Note:a, b: $c")
    sent = server.visits[-1].headers
    assert (sent["host"], sent["x-note"], sent["connection"]) == ("shop.example.com", "a, b: $c", "close")
    check("--keep-alive", "-H", "X-Note:1", url, "--timeout=30s")
    assert server.visits[-1].headers.get("connection") != "close"


def test_it_refuses_the_headers_that_a_pod_may_not_set_and_sends_nothing(server):
    url, visits = f"http://{server.address}/cost", len(server.visits)
    for header, cause in [
        ("Podcost-Drain:true", "only podcost"),
        ("Content-Length:5", "frames"),
        ("X-Note:a\r\nX-Other: b", "one line"),
        ("Host", "NAME:VALUE"),
    ]:
        assert cause in refusal(url, f"--header={header}")
    assert len(server.visits) == visits
    assert "need a URL" in refusal("saved.json", "--header=Host:shop")
