#!/usr/bin/env bash
# pack_hardware.sh CACHE ARCHIVE: all that a GPU machine needs to run the hardware checks.
set -euo pipefail
cache=$1 archive=$2
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
pack=$staging/vramtrace-hardware

cmake --install build --prefix "$pack/prefix" --strip >/dev/null
# The programs' debug information names these sources by where they were built.
echo "$PWD" >"$pack/built-in"
{
  echo analyzer/analysis/sites/known_causes.json
  find samples tests/end_to_end tests/programs tests/traces tracer/adapters/python pyproject.toml -type f -not -name '*.pyc'
  find build/samples build/tests/programs build/tests/frameworks -maxdepth 1 -type f -executable 2>/dev/null || true
} | xargs cp --parents --target-directory "$pack"
cp tests/hardware/run "$pack"
cp -r "$cache/hardware" "$pack/site-packages"
mkdir "$pack/cuda"
find "$cache"/cuda1[23] \( -name 'libcudart.so.*' -o -name 'libcupti.so.*' \) -exec cp {} "$pack/cuda" \;

XZ_OPT=-2 tar --create --xz --file "$archive" --directory "$staging" vramtrace-hardware
size=$(stat --format=%s "$archive")
echo "$archive: $((size >> 20)) MiB. Unpack it on the GPU machine and run vramtrace-hardware/run."
((size < 40 << 20)) || { echo "That is over 40 MiB." >&2; exit 1; }
