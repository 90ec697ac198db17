# With VRAMTRACE_SANITIZE, everything is built with ASan and UBSan, and the first finding is fatal.
if(VRAMTRACE_SANITIZE)
  # The check of vtables needs a C++ runtime that the tracer hides. That of function pointers reads
  # the bytes before a function, and a patched entry's trampoline begins its page.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -w)  # warnings are for the ordinary build
  add_link_options(${sanitizers})
  # ASan does not see an index that is past a container's size but within its capacity.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

# Lets libFuzzer see which of the target's branches an input reaches.
function(vramtrace_guide_fuzzer target)
  if(VRAMTRACE_SANITIZE)
    set(ours ${PROJECT_BINARY_DIR}/fuzzed_sources.txt)
    # Only our own functions: counting the standard library's too makes each run several times as slow.
    file(CONFIGURE OUTPUT ${ours} CONTENT "src:*\nfun:_ZN9vramtrace*\nfun:_ZNK9vramtrace*\nfun:_ZZN9vramtrace*\nfun:_ZZNK9vramtrace*\n")
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link
                                             -fsanitize-coverage-allowlist=${ours})
  endif()
endfunction()
