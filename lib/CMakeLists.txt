edgewise_tablegen(edgewise_generated include/edgewise/Passes.td generated/edgewise/Passes.h.inc
                  -gen-pass-decls -name=Edgewise)
edgewise_tablegen(edgewise-docs include/edgewise/Passes.td docs/passes.md -gen-pass-doc)

add_subdirectory(DeviceMath)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     Conversion/*.cpp Dense/*.cpp Deploy/*.cpp Pipelines/*.cpp Target/*.cpp Transforms/*.cpp)
add_library(edgewise_passes STATIC ${sources})
add_dependencies(edgewise_passes edgewise_generated edgewise_device_math)
target_link_libraries(edgewise_passes PUBLIC edgewise_dialect)
target_precompile_headers(edgewise_passes PRIVATE
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Pass/Pass.h>)

add_library(edgewise_compiler ${EDGEWISE_LIBRARY_TYPE} Jit/Cache.cpp Jit/Eviction.cpp Jit/Jit.cpp)
target_link_libraries(edgewise_compiler
  PUBLIC edgewise_runtime
  PRIVATE edgewise_passes edgewise_dialect edgewise_static_mlir)
edgewise_export_only_the_api(edgewise_compiler)
