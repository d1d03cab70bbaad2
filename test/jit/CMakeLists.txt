find_package(GTest REQUIRED)

# An object file that edgewise-compile wrote, linked in as a user's build would link it.
set(object ${CMAKE_CURRENT_BINARY_DIR}/gat.o)
set(program ${PROJECT_SOURCE_DIR}/examples/gat.mlir)
add_custom_command(OUTPUT ${object}
  COMMAND edgewise-compile ${program} --symbol gatModule -o ${object}
  DEPENDS edgewise-compile ${program})

add_executable(edgewise-jit-tests JitTest.cpp ${object})
target_link_libraries(edgewise-jit-tests PRIVATE edgewise_compiler GTest::gtest_main)
add_test(NAME edgewise-jit-tests COMMAND edgewise-jit-tests)
