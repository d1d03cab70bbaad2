add_subdirectory(emulator)
add_subdirectory(python/gpu/cuda_stand_in)
add_subdirectory(runtime)

if(EDGEWISE_BUILD_COMPILER)
  add_subdirectory(jit)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND Python_EXECUTABLE)
    add_subdirectory(fuzz)
  endif()
  add_test(NAME edgewise-lit
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit --succinct --verbose ${CMAKE_CURRENT_SOURCE_DIR}/lit
            --param build=${PROJECT_BINARY_DIR} --param llvm_tools=${LLVM_TOOLS_BINARY_DIR})
endif()
