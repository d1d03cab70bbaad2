# Versioned tensors need DLPack 1.0, which is newer than Debian's. The apache-tvm-ffi wheel has it.
file(GLOB wheel_includes ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/tvm_ffi/include)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${wheel_includes})
if(DLPACK_INCLUDE_DIR)
  file(STRINGS ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h dlpack_version REGEX "DLPACK_MAJOR_VERSION 1")
endif()
if(NOT dlpack_version)
  unset(DLPACK_INCLUDE_DIR CACHE)
  message(FATAL_ERROR "DLPack 1.x was not found. Run `make setup`, or set DLPACK_INCLUDE_DIR.")
endif()

add_library(edgewise_headers INTERFACE)
target_include_directories(edgewise_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(edgewise_headers SYSTEM INTERFACE $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)
