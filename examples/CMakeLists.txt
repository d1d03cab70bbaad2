add_executable(edgewise-jit-host jit_host.cpp)
target_link_libraries(edgewise-jit-host PRIVATE edgewise_compiler)
