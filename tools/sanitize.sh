# shellcheck shell=bash disable=SC2154
# Runs tests under sanitizers, and fuzzes the readers. Both use the one tree build-sanitize/.

export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}

build_sanitized() {
  install_clang
  CC=$clang CXX=${clang/clang/clang++} \
    cmake --preset sanitize -DVRAMTRACE_CACHE="$cache" --log-level=WARNING >/dev/null
  cmake --build build-sanitize --parallel "$(nproc)" --target "$@"
}

# Needs the ordinary build too: the simulator and the traced programs are not sanitized.
run_sanitized_tests() {
  build_sanitized analyzer_test tracer
  local slow='-Ledger.*Server*:Ledger.*Irregular*'
  [[ ${VRAMTRACE_TEST_ALL:-} != 1 ]] || slow=
  seq 0 7 | xargs -P "$(nproc)" -I{} env GTEST_TOTAL_SHARDS=8 GTEST_SHARD_INDEX={} \
    build-sanitize/tests/unit/analyzer_test --gtest_brief=1 --gtest_filter="${slow:-*}"
  # GCC's TSan cannot start where the kernel randomizes addresses widely.
  local fixed_addresses=(setarch --addr-no-randomize)
  "${fixed_addresses[@]}" true 2>/dev/null || fixed_addresses=()
  rm -rf build-sanitize/trace
  VRAMTRACE_DIR=build-sanitize/trace "${fixed_addresses[@]}" build/tests/unit/recorder_test --gtest_brief=1

  local product=$PWD/build-sanitize/product
  rm -rf "$product"
  cmake --install build --prefix "$product" >/dev/null
  cp build-sanitize/lib/libvramtrace.so "$product/lib"
  local tests=(tests/end_to_end/test_whole_api.py)
  if [[ ${VRAMTRACE_TEST_ALL:-} == 1 ]]; then
    build_sanitized vramtrace
    cp build-sanitize/bin/vramtrace "$product/bin"
    # The rest test the build, the installers and the browser.
    tests=(tests/end_to_end --ignore=tests/end_to_end/test_{cmake_package,docs,install,page}.py)
  fi
  local impossible=(
    only_cupti_saw or never_delivered or deep_binding  # ASan refuses RTLD_DEEPBIND
    or under_ctest                                     # calls our getenv before ASan has started
    or runs_a_coroutine                                # ASan warns of swapcontext
    or see_their_true_caller                           # ASan wraps dlopen
    or sanitizer_build or another_heap                 # it would have two mallocs
    or with_its_own_environment or followed_through    # that lacks the preloaded ASan
    or a_followed_ or cannot_have_used_a_gpu           # likewise
    or does_not_grow_the_tracer                        # ASan keeps what is freed
    or needs_only_glibc
  )
  # The tracer keeps its state for good, so leaks are not looked for. Some tests die of SIGSEGV.
  LD_PRELOAD=$("$clang" -print-file-name=libclang_rt.asan-x86_64.so) ASAN_OPTIONS=detect_leaks=0:handle_segv=0 \
    VRAMTRACE_TEST_PREFIX=$product VRAMTRACE_TEST_ALL=0 \
    "$cache/tools/bin/pytest" -q --numprocesses="$(nproc)" "${tests[@]}" -k "not (${impossible[*]})"
}

# fuzz_reader CORPUS OPTION...: the corpus is a folder that is named after its reader.
fuzz_reader() {
  local reader=${1##*/} log=$1.log
  if VRAMTRACE_FUZZ_READER=$reader build-sanitize/tests/fuzz/fuzzer "$@" -timeout=20 \
    -artifact_prefix="$1-" &>"$log"; then
    echo "$reader: $(tail -n 1 "$log")"
  else
    grep -v '^#[0-9]' "$log" | tail -n 60
    echo "To repeat it: VRAMTRACE_FUZZ_READER=$reader build-sanitize/tests/fuzz/fuzzer $1-*"
    return 1
  fi
}

# fuzz [SECONDS]: that long for each reader, going on from earlier rounds. Without SECONDS, a short
# round from the seeds alone.
fuzz() {
  if [[ ! ${1:-1} =~ ^[1-9][0-9]*$ ]]; then
    echo "./dev fuzz takes a number of seconds, not '$1'" >&2
    return 2
  fi
  build_sanitized fuzzer
  local corpora=build-sanitize/corpus options=("-max_total_time=${1:-}")
  if (($# == 0)); then
    corpora=build-sanitize/short-round options=(-seed=1 -runs=300)
    rm -rf $corpora
  fi
  "$cache/tools/bin/python" tests/fuzz/seeds.py $corpora
  export -f fuzz_reader
  find $corpora -mindepth 1 -maxdepth 1 -type d -print0 |
    xargs -0 -P "$(nproc)" -I{} bash -c 'fuzz_reader "$@"' - {} "${options[@]}"
}
