add_executable(edgewise-run Description.cpp Files.cpp Npy.cpp Options.cpp Summary.cpp edgewise-run.cpp)
target_link_libraries(edgewise-run PRIVATE edgewise_compiler edgewise_runtime)
