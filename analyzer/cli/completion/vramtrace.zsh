#compdef vramtrace
_vramtrace() {
  local -a found
  found=(${(f)"$(vramtrace --complete "${(@)words[2,CURRENT]}")"})
  if (($#found)); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _vramtrace ]]; then _vramtrace; else compdef _vramtrace vramtrace; fi
