# What the build, release and test scripts share. Source it.
# shellcheck shell=bash
repo=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/..")

# shellcheck disable=SC2034
build_tools=(g++ binutils meson ninja-build ccache mold pkg-config)
# shellcheck disable=SC2034
build_libraries=(libcgroup-dev libboost1.81-dev libcurl4-openssl-dev nlohmann-json3-dev prometheus-cpp-dev libcli11-dev
  libspdlog-dev libfmt-dev libssl-dev libexpected-dev libre2-dev libyaml-cpp-dev zlib1g-dev)
# shellcheck disable=SC2034
test_libraries=(libgtest-dev libgmock-dev librapidcheck-dev)

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Installs those of the Debian packages named that are missing.
install_packages() {
  command -v dpkg-query >/dev/null || die "this needs Debian 12; elsewhere, build with daemonset/Dockerfile"
  local package missing=() installed
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
  for package in $(printf '%s\n' "$@" | sort -u); do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || die "as root, run: apt-get install ${missing[*]}"
  echo "installing ${missing[*]}" >&2
  apt-get -qq update >&2
  DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# configure FOLDER [MESON_OPTION...]: sets a build folder up. One that exists keeps its options.
configure() {
  [[ -f $1/build.ninja ]] || meson setup "$1" "$repo" -Dunity=on "${@:2}"
}

# compile FOLDER [TARGET...]: one job a core, because each takes over a gigabyte.
compile() { ninja -C "$1" -j "$(nproc)" "${@:2}"; }

# archive FOLDER NAME...: prints a tar archive. The same files give the same bytes.
archive() { tar -C "$1" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -cf - "${@:2}"; }

# unpack_image IMAGE.tar FOLDER
unpack_image() {
  mkdir "$2"
  tar -xOf "$1" "$(tar -xOf "$1" manifest.json | jq -r '.[0].Layers[0]')" | tar -C "$2" -xzm
}

# Where tests/setup puts the programs that Debian lacks.
tools=${LAB_TOOLS:-$HOME/.cache/podcost-lab}
PATH=$tools/kube/bin:$tools/ruff/bin:$PATH
