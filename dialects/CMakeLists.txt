set(ops dialects/graph/GraphOps.td)
set(out generated/dialects/graph)
edgewise_tablegen(edgewise_generated ${ops} ${out}/GraphDialect.h.inc -gen-dialect-decls -dialect=graph)
edgewise_tablegen(edgewise_generated ${ops} ${out}/GraphDialect.cpp.inc -gen-dialect-defs -dialect=graph)
edgewise_tablegen(edgewise_generated ${ops} ${out}/GraphOps.h.inc -gen-op-decls)
edgewise_tablegen(edgewise_generated ${ops} ${out}/GraphOps.cpp.inc -gen-op-defs)
edgewise_tablegen(edgewise-docs ${ops} docs/graph-dialect.md -gen-dialect-doc -dialect=graph)

# These generators emit every definition that they see, so they get the file with no upstream ones.
set(base dialects/graph/GraphBase.td)
edgewise_tablegen(edgewise_generated ${base} ${out}/GraphEnums.h.inc -gen-enum-decls)
edgewise_tablegen(edgewise_generated ${base} ${out}/GraphEnums.cpp.inc -gen-enum-defs)
edgewise_tablegen(edgewise_generated ${base} ${out}/GraphTypes.h.inc -gen-typedef-decls -typedefs-dialect=graph)
edgewise_tablegen(edgewise_generated ${base} ${out}/GraphTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=graph)
edgewise_tablegen(edgewise_generated ${base} ${out}/GraphAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=graph)
edgewise_tablegen(edgewise_generated ${base} ${out}/GraphAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=graph)
edgewise_tablegen(edgewise_generated ${base} ${out}/GraphInterfaces.h.inc -gen-op-interface-decls)
edgewise_tablegen(edgewise_generated ${base} ${out}/GraphInterfaces.cpp.inc -gen-op-interface-defs)

add_library(edgewise_dialect OBJECT
  graph/DataflowOps.cpp
  graph/FusedOps.cpp
  graph/GraphDialect.cpp
  graph/Labels.cpp
  graph/SparseFormat.cpp
  graph/SparseOps.cpp
  graph/SurfaceOps.cpp
  graph/SurfaceSyntax.cpp)
add_dependencies(edgewise_dialect edgewise_generated)
target_link_libraries(edgewise_dialect PUBLIC edgewise_mlir)
target_precompile_headers(edgewise_dialect PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/IR/Builders.h> <mlir/IR/DialectImplementation.h>)
