# Completes a simulated library from NVIDIA's headers: one missing symbol stops a program loading.
#
#   generate_api(<target>
#     INCLUDES <folders>     HEADERS <files>
#     STATUS <type>          the API is every function that returns this type
#     REFUSAL <expression>   what a function without a definition of its own returns...
#     HARMLESS <patterns>    ...unless its name matches, when it succeeds
#     [UNDECLARED <names>]   more functions, which these headers lack
#     [STATUS_NAMES <regex>] fill sim_status_names with these enumerators
#     [CALLBACK_IDS <regex>] fill sim_callback_ids with these enumerators
#     [OBSERVABLE]           tell sim_call_observer of each call
#     [PROC_ADDRESSES])      fill sim_proc_addresses from cudaTypedefs.h
#
# The stubs are weak, so writing a function is all it takes to replace one. common/generated.h
# declares what the rest of the library may use.

set(per_thread_suffix "_pt(sz|ds)$")

function(generate_api target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OBSERVABLE;PROC_ADDRESSES"
                        "STATUS;REFUSAL;STATUS_NAMES;CALLBACK_IDS"
                        "INCLUDES;HEADERS;HARMLESS;UNDECLARED")
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${target}")
  preprocess_headers("${stem}_declarations.h" "${arg_INCLUDES}" "${arg_HEADERS}")
  file(READ "${stem}_declarations.h" text)
  string(REGEX REPLACE "[ \t\n]+" " " text "${text}")
  string(REPLACE ";" "@" text "${text}")
  string(REGEX MATCHALL "${arg_STATUS} cu[A-Za-z0-9_]+ ?\\([^(){}@]*\\) ?@" declarations "${text}")

  set(names ${arg_UNDECLARED})
  set(twins "")
  set(doors "")
  set(renames "")
  foreach(declaration IN LISTS declarations)
    string(REGEX MATCH " ([A-Za-z0-9_]+) ?\\((.*)\\)" _ "${declaration}")
    set(name "${CMAKE_MATCH_1}")
    set(parameters "${CMAKE_MATCH_2}")
    string(REGEX REPLACE "${per_thread_suffix}" "" base "${name}")
    list(APPEND names ${base})
    if(NOT name STREQUAL base)
      append_twin(twins ${arg_STATUS} ${name} ${base} "${parameters}")
    elseif(arg_OBSERVABLE AND NOT body_${name} AND NOT parameters MATCHES "^ *void *$|\\[")
      set(body_${name} sim_body_${name})
      string(APPEND renames "#pragma redefine_extname ${name} sim_body_${name}\n")
      door_to(door ${arg_STATUS} ${name} "${parameters}" "${arg_REFUSAL}")
      string(APPEND doors "${door}")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES names)

  set(stubs "#include \"common/generated.h\"\n")
  list(JOIN arg_HARMLESS "|" harmless)
  foreach(name IN LISTS names)
    set(result "${arg_REFUSAL}")
    if(name MATCHES "^(${harmless})(_v[0-9])?$")
      set(result 0)
    elseif(NOT body_${name})
      set(result "SIM_TELL_OF_REFUSAL(\"${name}\"), ${result}")
    endif()
    if(body_${name})
      string(APPEND stubs "int ${name}(void);\n")
      set(name ${body_${name}})
    endif()
    string(APPEND stubs "__attribute__((weak)) int ${name}(void) { return ${result}; }\n")
  endforeach()
  if(arg_STATUS_NAMES)
    append_enumerators(stubs sim_status_names "${arg_STATUS_NAMES}" "${text}")
  endif()
  if(arg_CALLBACK_IDS)
    append_enumerators(stubs sim_callback_ids "${arg_CALLBACK_IDS}" "${text}")
  endif()
  if(arg_PROC_ADDRESSES)
    append_proc_addresses(stubs "${names}" "${twins}" "${text}")
  endif()

  add_generated_source(${target} "${stem}_stubs.c" "${stubs}")
  if(twins)
    add_generated_source(${target} "${stem}_twins.c" "#include \"${target}_declarations.h\"
__thread _Bool sim_per_thread_default_stream;\n${twins}")
  endif()
  if(doors)
    add_generated_source(${target} "${stem}_doors.c" "#include \"${target}_declarations.h\"
#include \"common/generated.h\"\nsim_call_function sim_call_observer;\n${doors}")
    file(CONFIGURE OUTPUT "${stem}_renames.h" CONTENT "${renames}")
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-include${stem}_renames.h>")
  endif()
endfunction()

function(preprocess_headers output includes headers)
  list(TRANSFORM includes PREPEND "-I")
  list(TRANSFORM headers PREPEND "--include=")
  execute_process(
    COMMAND ${CMAKE_C_COMPILER} -E -P -w -xc -D__CUDA_API_VERSION_INTERNAL ${includes} ${headers}
            /dev/null
    OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  file(CONFIGURE OUTPUT "${output}" CONTENT "#pragma GCC system_header\n@text@" @ONLY)
endfunction()

function(add_generated_source target path text)
  file(CONFIGURE OUTPUT "${path}" CONTENT "@text@" @ONLY)
  target_sources(${target} PRIVATE "${path}")
  set_source_files_properties("${path}" PROPERTIES COMPILE_OPTIONS "-O1;-g0;-w")
endfunction()

# A _ptsz or _ptds function is its base function with another meaning for the null stream.
function(append_twin out status twin base parameters)
  string(REGEX REPLACE "[^,]*[ *]([A-Za-z0-9_]+) *" "\\1" arguments "${parameters}")
  set(${out} "${${out}}
${status} ${base}(${parameters});
${status} ${twin}(${parameters}) {
  sim_per_thread_default_stream = 1;
  ${status} sim_status = ${base}(${arguments});
  sim_per_thread_default_stream = 0;
  return sim_status;
}\n" PARENT_SCOPE)
endfunction()

# The exported function, around the written one. Its parameters are laid out as CUPTI's are.
function(door_to out status name parameters refusal)
  string(REGEX REPLACE "[^,]*[ *]([A-Za-z0-9_]+) *" "\\1" arguments "${parameters}")
  string(REPLACE "," ";" fields "${parameters}")
  set(${out} "
${status} sim_body_${name}(${parameters});
${status} ${name}(${parameters}) {
  sim_call_function sim_observer = __atomic_load_n(&sim_call_observer, __ATOMIC_ACQUIRE);
  struct { ${fields}; } sim_parameters = {${arguments}};
  struct sim_call sim_call = {\"${name}\", &sim_parameters, sim_per_thread_default_stream};
  if (sim_observer) sim_observer(&sim_call);
  sim_call.result = sim_body_${name}(${arguments});
  sim_call.has_returned = 1;
  if (sim_call.result == ${refusal}) SIM_TELL_OF_REFUSAL(\"${name}\");
  if (sim_observer) sim_observer(&sim_call);
  return sim_call.result;
}\n" PARENT_SCOPE)
endfunction()

function(append_enumerators out table pattern text)
  string(REGEX MATCHALL "(${pattern}) = [0-9]+" rows "${text}")
  list(TRANSFORM rows REPLACE "(.*) = (.*)" "  {\\2, \"\\1\"},\n")
  string(JOIN "" rows ${rows})
  set(${out} "${${out}}const struct sim_status_name ${table}[] = {\n${rows}  {0, 0}};\n"
      PARENT_SCOPE)
endfunction()

# Typedef PFN_<name>_v<version> says when an ABI appeared. The second ABI of a name is exported as
# <name>_v2 and so on; a per-thread typedef belongs to the newest ABI that is not newer than itself.
function(append_proc_addresses out names twins text)
  string(REGEX MATCHALL "PFN_cu[A-Za-z0-9]+_v[0-9]+[_a-z]*" typedefs "${text}")
  list(REMOVE_DUPLICATES typedefs)
  list(SORT typedefs COMPARE NATURAL)
  set(declarations "")
  set(rows "")
  set(previous "")
  foreach(name IN LISTS names)
    set(exported_${name} TRUE)
  endforeach()
  foreach(typedef IN LISTS typedefs)
    string(REGEX MATCH "PFN_([A-Za-z0-9]+)_v([0-9]+)(.*)" _ "${typedef}")
    set(name "${CMAKE_MATCH_1}")
    set(version "${CMAKE_MATCH_2}")
    set(suffix "${CMAKE_MATCH_3}")
    if(NOT name STREQUAL previous)
      set(previous ${name})
      set(abi 1)
      set(symbol ${name})
    elseif(NOT suffix)
      math(EXPR abi "${abi} + 1")
      set(symbol ${name}_v${abi})
    endif()
    if(suffix AND twins MATCHES " ${symbol}${suffix}\\(")
      string(APPEND declarations "int ${symbol}${suffix}(void);\n")
      string(APPEND rows "  {\"${name}\", ${version}, true, ${symbol}${suffix}},\n")
    elseif(NOT suffix AND exported_${symbol})
      string(APPEND rows "  {\"${name}\", ${version}, false, ${symbol}},\n")
    endif()
  endforeach()
  set(${out} "${${out}}${declarations}
const struct sim_proc_address sim_proc_addresses[] = {\n${rows}  {0, 0, false, 0}};\n" PARENT_SCOPE)
endfunction()
