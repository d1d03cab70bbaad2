add_executable(edgewise-jit-host jit_host.cpp)
target_link_libraries(edgewise-jit-host PRIVATE edgewise_compiler)

add_executable(edgewise-edge-list edge_list.c)
target_link_libraries(edgewise-edge-list PRIVATE edgewise_runtime)

add_executable(edgewise-sampled-sage sampled_sage.c)
target_link_libraries(edgewise-sampled-sage PRIVATE edgewise_runtime)
