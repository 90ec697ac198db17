foreach(major IN LISTS VRAMTRACE_CUDA_MAJORS)
  find_file(cupti${major}_header cupti_activity.h PATHS ${VRAMTRACE_CUDA${major}_INCLUDES}
            NO_DEFAULT_PATH NO_CACHE)
  if(NOT cupti${major}_header)
    message(STATUS "No CUPTI ${major} headers: the simulator will lack that CUPTI")
    continue()
  endif()

  # In a folder of its own, so that preloading the simulator does not load it.
  add_simulated_library(sim_cupti${major} NAME cupti MAJOR ${major} VERSIONED FOLDER cupti
    EXPORTS cupti* SOURCES cupti/buffers.cpp cupti/callbacks.cpp cupti/cupti.cpp cupti/records.cpp)
  target_link_libraries(sim_cupti${major} PRIVATE cuda${major}_headers)

  generate_api(sim_cupti${major}
    INCLUDES ${VRAMTRACE_CUDA${major}_INCLUDES}
    HEADERS cupti_activity.h cupti_callbacks.h cupti_driver_cbid.h cupti_version.h
    STATUS CUptiResult
    STATUS_NAMES "CUPTI_SUCCESS|CUPTI_ERROR_[A-Z0-9_]+"
    CALLBACK_IDS "CUPTI_DRIVER_TRACE_CBID_cu[A-Za-z0-9_]+"
    REFUSAL 27 # CUPTI_ERROR_NOT_SUPPORTED
    HARMLESS cuptiActivityFlushPeriod)
endforeach()
