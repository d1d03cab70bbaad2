foreach(tool edgewise-compile edgewise-lsp-server edgewise-opt)
  add_executable(${tool} ${tool}/main.cpp)
  target_link_libraries(${tool} PRIVATE edgewise_passes edgewise_dialect)
endforeach()
target_link_libraries(edgewise-compile PRIVATE edgewise_static_mlir)
target_link_libraries(edgewise-lsp-server PRIVATE MLIR LLVM)
target_link_libraries(edgewise-opt PRIVATE MLIR LLVM)

add_subdirectory(edgewise-run)
