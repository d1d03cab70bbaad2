foreach(tool edgewise-compile edgewise-lsp-server edgewise-opt)
  add_executable(${tool} ${tool}/main.cpp)
  target_link_libraries(${tool} PRIVATE edgewise_passes edgewise_dialect)
endforeach()

add_subdirectory(edgewise-run)
