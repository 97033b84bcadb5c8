"""Every command, flag, chart value and CRD field of the first release is still there."""

import re
import shutil

import pytest
import yaml

from packaged import BINARY, CHART, EVERYTHING, ROOT, attempt, documents, render, run, template

RELEASED = ROOT / "tests/released"
VALUES = yaml.safe_load((RELEASED / "values.yaml").read_text())
CRDS = {crd["metadata"]["name"]: crd for crd in documents((RELEASED / "crds.yaml").read_text())}
HELP = {
    re.match(r"podcost ([a-z]*)", page)[1]: page for page in (RELEASED / "help.txt").read_text().split("Usage: ")[1:]
}
# Values whose keys are the user's own, or Kubernetes'.
FREE_FORM = {"resources", "nodeSelector", "labels"}


def offers(page):
    """Each spelling of a flag in a --help page, and each listed choice of a flag or an argument."""
    found = set()
    for names, form in re.findall(r"^  ([-\w,]+)(\S*(?: \S+)?)", page, re.MULTILINE):
        choices = re.search(r":\{(.*?)\}", form)
        for name in names.split(","):
            found |= {name, *(f"{name}={choice}" for choice in (choices[1].split(",") if choices else ()))}
    return found


@pytest.mark.parametrize("command", HELP, ids=lambda command: command or "podcost")
def test_every_command_and_flag_is_still_there(command):
    promised = offers(HELP[command])
    assert "--help" in promised
    # A choice that the page no longer lists must still be taken.
    for unlisted in promised - offers(run(BINARY, *command.split(), "--help")):
        assert (command, unlisted.partition("=")[0]) == ("scale", "--dry-run") and "=" in unlisted
        missing_cluster = ("--kubeconfig=/nonexistent", "deployment/web", "--replicas=1")
        assert attempt(BINARY, "scale", unlisted, *missing_cluster).returncode == 1, "2 is a refused flag"


def value_paths(values, prefix=""):
    for key, value in values.items():
        yield prefix + key
        if isinstance(value, dict) and key not in FREE_FORM:
            yield from value_paths(value, f"{prefix}{key}.")


def test_every_chart_value_is_still_there():
    present = yaml.safe_load((CHART / "values.yaml").read_text())
    assert set(value_paths(VALUES)) - set(value_paths(present)) == set()


def test_the_chart_takes_the_released_values_with_everything_off_and_on():
    assert "DaemonSet/podcost-agent" in render(VALUES)
    assert "Deployment/podcost-hub" in render({key: VALUES.get(key, {}) | on for key, on in EVERYTHING.items()})


def test_an_upgrade_that_reuses_the_released_defaults_is_told_which_values_it_lacks(tmp_path):
    """`helm upgrade --reuse-values` puts the old chart's values.yaml in place of the new chart's."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(RELEASED / "values.yaml", chart)
    done = template({}, chart=chart)
    assert done.returncode != 0
    for word in ("schema", "hold", "openShift", "podSecurityContext"):
        assert word in done.stderr


def fields(schema, path):
    """Each field's path, with its schema."""
    yield path, schema
    inner = {f".{name}": each for name, each in schema.get("properties", {}).items()}
    inner |= {step: schema[key] for step, key in (("[]", "items"), (".*", "additionalProperties")) if key in schema}
    for step, each in inner.items():
        yield from fields(each, path + step)


def served_fields(crd):
    served = [version for version in crd["spec"]["versions"] if version["served"]]
    return dict(field for each in served for field in fields(each["schema"]["openAPIV3Schema"], each["name"]))


@pytest.mark.parametrize("name", CRDS)
def test_every_crd_field_is_still_there_and_no_new_one_is_required(name):
    present = render({})[f"CustomResourceDefinition/{name}"]
    assert present["spec"]["scope"] == CRDS[name]["spec"]["scope"]
    for key, names in CRDS[name]["spec"]["names"].items():
        kept = present["spec"]["names"].get(key, [])
        assert set(names) <= set(kept) if isinstance(names, list) else names == kept, key
    old, new = served_fields(CRDS[name]), served_fields(present)
    assert old.keys() - new.keys() == set()
    for path, schema in old.items():
        assert new[path].get("type") == schema.get("type"), path
        assert set(new[path].get("required", [])) <= set(schema.get("required", [])), path
        if "enum" in new[path]:
            assert "enum" in schema and set(schema["enum"]) <= set(new[path]["enum"]), path
