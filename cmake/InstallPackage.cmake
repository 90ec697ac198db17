# What find_package(vramtrace) finds in an installed tree.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/vramtraceConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/vramtraceConfigVersion.cmake DESTINATION lib/cmake/vramtrace)
install(DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/package/ DESTINATION lib/cmake/vramtrace)
