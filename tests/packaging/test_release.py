"""The image and the other files of a release."""

import gzip
import hashlib
import io
import json
import os
import re
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from packaged import BINARY, CHART, ENVIRONMENT, SHIPPED, attempt, pod_of, render, run

VERSION = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
URL = "https://example.com/podcost"
REPOSITORY = "example.com/team/podcost"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Image:
    """An archive, read as containerd does, with each digest checked."""

    def __init__(self, file):
        with tarfile.open(file) as archive:
            self.files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
        self.entries = json.loads(self.files["index.json"])["manifests"]
        self.entry = self.entries[0]
        manifest = json.loads(self.blob(self.entry))
        self.config = json.loads(self.blob(manifest["config"]))
        (self.layer,) = map(self.blob, manifest["layers"])

    def blob(self, descriptor):
        data = self.files[f"blobs/{descriptor['digest'].replace(':', '/')}"]
        assert (f"sha256:{sha256(data)}", len(data)) == (descriptor["digest"], descriptor["size"])
        return data

    def contents(self):
        return tarfile.open(fileobj=io.BytesIO(self.layer))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    file = tmp_path_factory.mktemp("image") / "with a space.tar"
    run(SHIPPED / "build-image", file)
    assert file.stat().st_size <= 15_000_000
    return Image(file)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release") / "out"
    run(SHIPPED / "release", folder, URL, REPOSITORY)
    return folder


def test_containerd_and_docker_find_the_same_image(image):
    tags = ["podcost:dev", f"podcost:{VERSION}"]
    names = [(each["annotations"]["io.containerd.image.name"], each["digest"]) for each in image.entries]
    assert names == [(f"docker.io/library/{tag}", image.entry["digest"]) for tag in tags]
    assert image.config["rootfs"]["diff_ids"] == [f"sha256:{sha256(gzip.decompress(image.layer))}"]
    (docker,) = json.loads(image.files["manifest.json"])
    assert docker["RepoTags"] == tags
    assert json.loads(image.files[docker["Config"]]) == image.config
    assert [image.files[name] for name in docker["Layers"]] == [image.layer]


def test_it_starts_podcost_unprivileged_as_the_dockerfile_does(image):
    assert image.config["config"] == {"User": "65532:65532", "Entrypoint": ["/podcost"]}
    assert (SHIPPED / "Dockerfile").read_text().endswith('USER 65532:65532\nENTRYPOINT ["/podcost"]\n')


def test_it_holds_the_program_its_libraries_and_their_licences(image):
    names = {each.name for each in image.contents() if each.isfile() and not each.name.startswith("./usr/share/doc/")}
    loaded = {line.split()[0].rpartition("/")[2] for line in run("ldd", BINARY).splitlines() if "/" in line}
    assert {name.rpartition("/")[2] for name in names} == loaded | {"podcost"}
    assert "./usr/share/doc/libcgroup2/copyright" in image.contents().getnames()
    assert "./usr/share/doc/libre2-dev/copyright" in image.contents().getnames()


def test_the_program_is_stripped_and_runs_with_nothing_else(image, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("chroot needs root")
    image.contents().extractall(tmp_path)
    assert not re.search(r"\.symtab|\.debug_", run("readelf", "--sections", tmp_path / "podcost"))
    inside = ["chroot", "--userspec=65532:65532", tmp_path, "/podcost"]
    assert VERSION in run(*inside, "--version")
    assert json.loads(run(*inside, "check", "-", "-o", "json", input="42"))["cost"] == 42


def test_it_resolves_the_api_servers_name_and_goes_on_serving_while_a_look_up_hangs(image, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    image.contents().extractall(tmp_path)
    script = Path(__file__).with_name("resolving.py")
    command = ["unshare", "--net", "--mount", sys.executable, script, tmp_path]
    found = json.loads(run(*command, env={"PATH": ENVIRONMENT["PATH"]}))
    assert found["unanswered"] > 0
    assert "no answer from DNS" in " ".join(found["problems"])


@pytest.mark.parametrize(
    ("arguments", "binary", "message"),
    [
        (["--arch", "riscv", "a.tar"], BINARY, "amd64 or arm64"),
        (["--tag", "no tag", "a.tar"], BINARY, "NAME:TAG"),
        (["missing/a.tar"], BINARY, "a folder that exists"),
        (["a.tar"], "missing", "not a file"),
        (["a.tar"], __file__, "not a Linux program"),
    ],
)
def test_build_image_names_what_is_wrong(arguments, binary, message, tmp_path):
    done = attempt(SHIPPED / "build-image", *arguments, cwd=tmp_path, env=ENVIRONMENT | {"PODCOST_BINARY": str(binary)})
    assert done.returncode != 0
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_release_names_its_own_image_which_builds_the_same_twice(release, image):
    run("sha256sum", "--check", "SHA256SUMS", cwd=release)
    name = f"{REPOSITORY}:{VERSION}"
    released = Image(next(release.glob("podcost-*-image-*.tar")))
    assert released.entry["annotations"]["io.containerd.image.name"] == name
    assert sha256(released.layer) == sha256(image.layer)
    agent = render({}, chart=release / f"podcost-{VERSION}.tgz")["DaemonSet/podcost-agent"]
    assert pod_of(agent)["spec"]["containers"][0]["image"] == name
    assert f'image: "{name}"' in (release / "install.yaml").read_text()


def test_the_plugin_installed_as_krew_would_runs_and_completes(release, tmp_path):
    manifest = yaml.safe_load((release / "podcost.yaml").read_text())
    assert manifest["spec"]["version"] == f"v{VERSION}"
    (platform,) = manifest["spec"]["platforms"]
    file = release / platform["uri"].removeprefix(f"{URL}/")
    assert sha256(file.read_bytes()) == str(platform["sha256"])
    with tarfile.open(file) as archive:
        assert all(each.isfile() or each.isdir() for each in archive)
        archive.extractall(tmp_path / "store")
    for name in (platform["bin"], "kubectl_complete-podcost"):
        (tmp_path / name).symlink_to(tmp_path / "store" / name)

    environment = ENVIRONMENT | {"PATH": f"{tmp_path}:{ENVIRONMENT['PATH']}", "KUBECONFIG": os.devnull}
    assert VERSION in run("kubectl", "podcost", "--version", env=environment)
    assert "explain" in run("kubectl", "__complete", "podcost", "ex", env=environment).split()
