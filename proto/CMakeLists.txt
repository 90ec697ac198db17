set(generated ${PROJECT_BINARY_DIR}/generated/proto)
file(MAKE_DIRECTORY ${generated})

# The schema for protozero, which encodes and decodes events.
add_custom_command(
  OUTPUT ${generated}/fields.h
  COMMAND ${CMAKE_COMMAND} -DPROTO=${CMAKE_CURRENT_SOURCE_DIR}/trace.proto
          -DHEADER=${generated}/fields.h -P ${PROJECT_SOURCE_DIR}/cmake/FieldNumbers.cmake
  DEPENDS trace.proto ${PROJECT_SOURCE_DIR}/cmake/FieldNumbers.cmake)
add_library(trace_fields INTERFACE ${generated}/fields.h)
target_include_directories(trace_fields INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(trace_fields SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated
                                                         ${PROTOZERO_INCLUDE_DIR})

# The schema for libprotobuf, which the analyzer uses for everything rarer than an event.
add_custom_command(
  OUTPUT ${generated}/trace.pb.cc ${generated}/trace.pb.h
  COMMAND protobuf::protoc --cpp_out=lite:${generated} -I${CMAKE_CURRENT_SOURCE_DIR} trace.proto
  DEPENDS trace.proto)
add_library(trace_messages STATIC ${generated}/trace.pb.cc)
target_compile_options(trace_messages PRIVATE -w -O1)
target_link_libraries(trace_messages PUBLIC trace_fields protobuf::libprotobuf-lite)

install(FILES trace.proto DESTINATION share/vramtrace)
