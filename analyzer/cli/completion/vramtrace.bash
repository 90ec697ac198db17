# shellcheck shell=bash
_vramtrace() {
  mapfile -t COMPREPLY < <(vramtrace --complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _vramtrace vramtrace
