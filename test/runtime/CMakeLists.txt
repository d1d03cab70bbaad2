find_package(GTest REQUIRED)

add_library(edgewise-sparse-model OBJECT SparseModel.cpp)
target_link_libraries(edgewise-sparse-model PUBLIC edgewise_runtime GTest::gtest)

add_executable(edgewise-runtime-tests
  CallTest.cpp
  GraphTest.cpp
  LaunchTest.cpp
  LoaderTest.cpp
  MatmulTest.cpp
  ModelTest.cpp
  SamplingTest.cpp
  SparseTest.cpp
  StoreTest.cpp
  WorkspaceTest.cpp)
target_link_libraries(edgewise-runtime-tests PRIVATE edgewise-sparse-model GTest::gtest_main)
add_test(NAME edgewise-runtime-tests COMMAND edgewise-runtime-tests)

# Builds ScaleModule.c as a loadable module, and gives the tests its path in the macro `macro`.
function(add_scale_module name macro)
  add_library(${name} MODULE ScaleModule.c)
  target_link_libraries(${name} PRIVATE edgewise_headers)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_compile_definitions(edgewise-runtime-tests PRIVATE ${macro}="$<TARGET_FILE:${name}>")
  add_dependencies(edgewise-runtime-tests ${name})
endfunction()
add_scale_module(edgewise-test-doubling DOUBLING_MODULE FACTOR=2)
add_scale_module(edgewise-test-tripling TRIPLING_MODULE FACTOR=3)
add_scale_module(edgewise-test-future FUTURE_MODULE FACTOR=2 VERSION=99)
add_scale_module(edgewise-test-foreign FOREIGN_LIBRARY FACTOR=2 ew_compiled_module=something_else)

# Builds a program from plain C99.
function(add_c_api_test name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -pedantic-errors)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_link_libraries(${name} PRIVATE edgewise_runtime)
endfunction()
add_c_api_test(edgewise-c-api-test CApiTest.c ScaleModule.c)
target_compile_definitions(edgewise-c-api-test PRIVATE FACTOR=2)
add_test(NAME edgewise-c-api-test COMMAND edgewise-c-api-test)

add_subdirectory(cuda)
