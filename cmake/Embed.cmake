# Text that is compiled into the analyzer.

# Reads a file, and configures again when it changes.
function(vramtrace_read file variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" text)
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# Makes `#include "NAME.inc"` a string literal of `text`.
function(vramtrace_embed name text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc
       CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
endfunction()

function(vramtrace_embed_file file)
  vramtrace_read(${file} text)
  cmake_path(GET file FILENAME name)
  vramtrace_embed(${name} "${text}")
endfunction()

# Appends a JavaScript module to `script`, after those that it imports, unless it is in `joined`.
function(vramtrace_join_module folder name)
  if(name IN_LIST joined)
    return()
  endif()
  list(APPEND joined ${name})
  vramtrace_read(${folder}/${name} text)
  string(REGEX MATCHALL "from \"\\./[a-z_]+\\.js" imports "${text}")
  list(TRANSFORM imports REPLACE ".*/" "")
  foreach(import IN LISTS imports)
    vramtrace_join_module(${folder} ${import})
  endforeach()
  string(REGEX REPLACE "\nimport [^;]*;" "" text "\n${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  set(script "${script}${text}" PARENT_SCOPE)
  set(joined ${joined} PARENT_SCOPE)
endfunction()

# Embeds page.html with its style sheet and scripts inside it. The modules become one, so a name at
# their top level must be unique among them.
function(vramtrace_embed_page folder)
  vramtrace_read(${folder}/page.html page)
  vramtrace_read(${folder}/page.css style)
  vramtrace_read(${DYGRAPHS_SCRIPT} library)
  string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" library "${library}")
  set(script "")
  set(joined "")
  vramtrace_join_module(${folder} main.js)

  string(REPLACE [[<link rel="stylesheet" href="page.css">]] "<style>\n${style}</style>" page "${page}")
  string(REPLACE [[ src="dygraph.min.js">]] ">${library}" page "${page}")
  string(REPLACE [[ src="main.js">]] ">${script}" page "${page}")
  if(page MATCHES [[<script[^>]* src=|<link rel="stylesheet"]])
    message(FATAL_ERROR "page.html refers to a file that was not joined into it")
  endif()
  vramtrace_embed(page.html "${page}")
endfunction()
