function __vramtrace_candidates
    set -l before (commandline --current-process --cut-at-cursor --tokenize)
    set -l partial (commandline --current-token --cut-at-cursor)
    vramtrace --complete $before[2..] "$partial" | string match --entire --regex .
end
complete --command vramtrace --no-files --condition '__vramtrace_candidates >/dev/null' \
    --arguments '(__vramtrace_candidates)'
