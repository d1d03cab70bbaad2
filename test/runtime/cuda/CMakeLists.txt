# CTest lists a test that cannot be built here as disabled.
function(add_disabled_test name)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(${name} PROPERTIES DISABLED ON)
endfunction()

find_path(EDGEWISE_CUDA_HEADERS cublas_v2.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
  PATH_SUFFIXES include)
if(EDGEWISE_CUDA_HEADERS)
  add_executable(edgewise-cuda-headers-test HeadersTest.cpp)
  target_include_directories(edgewise-cuda-headers-test PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
  target_include_directories(edgewise-cuda-headers-test SYSTEM PRIVATE ${EDGEWISE_CUDA_HEADERS})
  target_link_libraries(edgewise-cuda-headers-test PRIVATE GTest::gtest_main)
  add_test(NAME edgewise-cuda-headers-test COMMAND edgewise-cuda-headers-test)
else()
  add_disabled_test(edgewise-cuda-headers-test)
endif()

if(NOT EDGEWISE_CUDA_CLANG)
  add_disabled_test(edgewise-gpu-runtime-tests)
  return()
endif()

edgewise_embed_ptx(TestKernels.ptx TestKernels.cu)
add_executable(edgewise-gpu-runtime-tests
  CallTest.cpp
  GpuSupport.cpp
  GraphTest.cpp
  LaunchTest.cpp
  LoadingTest.cpp
  SparseTest.cpp
  StoreTest.cpp
  StreamTest.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/TestKernels.ptx.inc)
target_include_directories(edgewise-gpu-runtime-tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(edgewise-gpu-runtime-tests PRIVATE
  EMULATOR="$<TARGET_FILE:edgewise_emulator>")
target_link_libraries(edgewise-gpu-runtime-tests PRIVATE
  edgewise_emulator edgewise-sparse-model GTest::gtest_main)
add_test(NAME edgewise-gpu-runtime-tests COMMAND edgewise-gpu-runtime-tests)

add_c_api_test(edgewise-gpu-c-api-test CApiTest.c)
add_dependencies(edgewise-gpu-c-api-test edgewise-gpu-runtime-tests)
add_test(NAME edgewise-gpu-c-api-test COMMAND edgewise-gpu-c-api-test TestKernels.ptx)
set_tests_properties(edgewise-gpu-c-api-test PROPERTIES
  ENVIRONMENT EDGEWISE_CUDA_DRIVER=$<TARGET_FILE:edgewise_emulator>)
