# shellcheck shell=bash
# Installs what ./dev needs on Debian or Ubuntu. Downloads go to a cache outside the checkout.

cache=${VRAMTRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vramtrace}
export UV_CACHE_DIR=${UV_CACHE_DIR:-$cache/uv-cache}

# stage NAME COMMAND...
stage() {
  local began=$SECONDS
  "${@:2}"
  echo "== $1: $((SECONDS - began)) s" >&2
}

apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/dev/null
}

update_package_lists() {
  [[ -n ${lists_updated:-} ]] || apt_get update
  lists_updated=yes
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not Debian or Ubuntu, so these are taken to be installed: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  update_package_lists
  apt_get install --yes --no-install-recommends "${missing[@]}"
}

uv() {
  if ! "$cache/uv/bin/uv" --version &>/dev/null; then
    "${VRAMTRACE_PYTHON:-python3}" -m venv --clear "$cache/uv"
    "$cache/uv/bin/pip" install --quiet uv
  fi
  "$cache/uv/bin/uv" --quiet "$@"
}

# install_wheels venv|folder NAME [PYTHON]: fills $cache/NAME from requirements/NAME.txt, if that changed.
install_wheels() {
  local target=$cache/$2 requirements=requirements/$2.txt
  cmp --silent "$requirements" "$target/requirements.txt" && return
  echo "Installing $requirements into $target" >&2
  rm -rf "$target"
  if [[ $1 == venv ]]; then
    uv venv --python "${3:-$cache/uv/bin/python}" "$target"
    uv pip install --python "$target" --compile-bytecode --requirement "$requirements"
  else
    uv pip install --python "$cache/uv/bin/python" --target "$target" --no-deps --requirement "$requirements"
  fi
  cp "$requirements" "$target/requirements.txt"
}

# install_conda NAME [REQUIREMENTS]: fills $cache/NAME from requirements/NAME.conda.txt, if that changed.
install_conda() {
  local target=$cache/$1 requirements=${2:-requirements/$1.conda.txt}
  cmp --silent "$requirements" "$target/requirements.txt" && return
  install_wheels venv packaging
  echo "Installing $requirements into $target" >&2
  rm -rf "$target"
  "$cache/packaging/bin/python" tools/conda_prefix.py "$requirements" "$target"
  cp "$requirements" "$target/requirements.txt"
}

install_build_tools() {
  install_packages ca-certificates cmake g++ ninja-build pkg-config python3 python3-venv xz-utils \
    catch2 libbenchmark-dev libcli11-dev libdw-dev libfmt-dev libgtest-dev libprotobuf-dev \
    libprotozero-dev libunwind-dev nlohmann-json3-dev protobuf-compiler robin-map-dev zlib1g-dev
  install_packages libjs-dygraphs libze-dev libzstd-dev opencl-c-headers
  install_wheels folder cuda13
  install_wheels folder cuda12
}

install_tools() {
  install_packages git zstd
  install_wheels venv tools
}

# Ubuntu has Chromium only as a snap. Without it the page's tests fail, and the others still run.
install_browser_and_shells() {
  install_packages fish zsh
  install_packages chromium || true
}

install_test_frameworks() { install_packages doctest-dev libboost-test-dev; }

install_allocators() { install_packages libjemalloc2 libtcmalloc-minimal4; }

install_mpi() { install_packages openmpi-bin; }

install_pytorch() { install_wheels venv pytorch; }

# That CuPy has no wheels for the newest Pythons, and its tests are then skipped.
install_cupy() {
  if "$cache/uv/bin/python" -c 'import sys; sys.exit(sys.version_info >= (3, 13))'; then
    install_wheels folder cupy
  fi
}

# newest_of PACKAGE VERSION...: the first of those that this system has, or else its default.
newest_of() {
  local version
  for version in "${@:2}"; do
    command -v "$1-$version" >/dev/null || update_package_lists
    if command -v "$1-$version" >/dev/null || apt-cache show "$1-$version" &>/dev/null; then
      echo "$1-$version"
      return
    fi
  done
  echo "$1"
}

# One clang-format everywhere, as versions disagree. From 22 on, clang-tidy skips the libraries'
# headers, and so is faster.
# shellcheck disable=SC2034
install_linters() {
  clang_format=$(newest_of clang-format 19)
  clang_tidy=$(newest_of clang-tidy 22 19)
  install_packages "$clang_format" "$clang_tidy" shellcheck
  install_conda biome
}

# libFuzzer comes only with Clang.
install_clang() {
  clang=$(newest_of clang 19)
  install_packages "$clang" "libclang-rt${clang#clang}-dev"
}

# Links CPythons into $cache/pythons: the oldest and the newest that we support, or for --all each.
install_pythons() {
  local python version versions=(3.10 3.14)
  [[ ${VRAMTRACE_TEST_ALL:-} != 1 ]] || versions+=(3.11 3.12 3.13)
  mkdir -p "$cache/pythons"
  for version in "${versions[@]}"; do
    [[ ! -x $cache/pythons/$version ]] || continue
    python=$(compgen -G "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version.*/bin/python" | tail -n 1) || {
      echo "python $version.*" >"$cache/pythons/wanted.txt"
      install_conda "python$version" "$cache/pythons/wanted.txt"
      python=$cache/python$version/bin/python
    }
    ln -sfn "$python" "$cache/pythons/$version"
  done
}
