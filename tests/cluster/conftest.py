"""What both suites share: the API client, turns for exclusive tests, and what counts as which kind of failure."""

import os
import resource
import subprocess

import pytest

pytest.register_assert_rewrite("harness")

from harness import lab, shared_hubs, wait  # noqa: E402
from harness.api import Api  # noqa: E402
from harness.audit import Audit  # noqa: E402

TIME_OUTS = (wait.TimedOut, subprocess.TimeoutExpired, TimeoutError)
timed_out = []  # the reports of what failed that way


def pytest_configure():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # every stand-in pod holds sockets


def is_exclusive(item):
    return item.get_closest_marker("exclusive") is not None


def needs_of(item):
    """What a test needs of the whole cluster: the shared hubs, and the controllers' default request rate."""
    return "hubs" in item.fixturenames, item.get_closest_marker("default_rate") is not None


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (is_exclusive(item), needs_of(item)))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    with lab.turn(None if is_exclusive(item) else "hubs={}-default-rate={}".format(*needs_of(item))):
        yield


def arrange_cluster(hubs=False, default_rate=False):
    lab.set_controller_rate(default_rate)
    if not hubs:
        shared_hubs.stop()


@pytest.fixture(autouse=True)
def arranged_cluster(request):
    arrange_cluster(*needs_of(request.node))


def restore_cluster(session):
    """Before a run too, since an earlier run in this lab may have been killed."""
    if not hasattr(session.config, "workerinput"):
        with lab.turn(None):
            arrange_cluster()


def pytest_sessionstart(session):
    restore_cluster(session)


def refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"With CI=true every test must run and pass. {reason}"
        vars(report).pop("wasxfail", None)


def fail_on_sanitizer_reports(report):
    """By the end of its teardown, a test's processes have ended, and so have been checked for leaks too."""
    if found := lab.take_sanitizer_reports():
        report.outcome = "failed"
        report.longrepr = "\n".join([*found, report.longreprtext])
        report.timed_out = False


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    refuse_skip_in_ci(report)
    report.timed_out = call.excinfo is not None and call.excinfo.errisinstance(TIME_OUTS)
    if call.when == "teardown":
        fail_on_sanitizer_reports(report)
    if report.failed and call.when == "call":
        for fixture in getattr(item, "funcargs", {}).values():
            if hasattr(fixture, "diagnostics"):
                report.sections.extend(fixture.diagnostics())


def pytest_runtest_logreport(report):
    if report.failed and getattr(report, "timed_out", False):
        timed_out.append(report)


def pytest_sessionfinish(session):
    if session.exitstatus == pytest.ExitCode.TESTS_FAILED and 0 < len(timed_out) == session.testsfailed:
        session.exitstatus = os.EX_TEMPFAIL
    try:
        restore_cluster(session)
    except AssertionError as error:
        print(f"\n{error}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def api():
    """The API server, as its administrator."""
    return Api(lab.admin_token())


@pytest.fixture
def audit():
    """The requests of podcost's and the tests' service accounts since the test began."""
    return Audit()
