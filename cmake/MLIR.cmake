find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Edgewise needs MLIR 22, found ${LLVM_PACKAGE_VERSION}. Set MLIR_DIR.")
endif()
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)

add_library(edgewise_mlir INTERFACE)
target_include_directories(edgewise_mlir INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(edgewise_mlir SYSTEM INTERFACE
                           ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(edgewise_mlir INTERFACE edgewise_headers)

# What users link or run holds its own LLVM, and only the parts that it uses. Debian's targets for
# the archives depend on the shared LLVM, so this names the files.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
add_library(edgewise_static_mlir STATIC ${CMAKE_CURRENT_LIST_DIR}/NoCompression.cpp)
target_link_libraries(edgewise_static_mlir PUBLIC edgewise_mlir -Wl,--start-group ${archives} -Wl,--end-group)
# lib/Pipelines/LargeStack.cpp has the wrapper.
target_link_options(edgewise_static_mlir INTERFACE LINKER:--gc-sections,--wrap=malloc)

# edgewise_tablegen(<target> <source.td> <output under the build folder> <mlir-tblgen flags>...)
function(edgewise_tablegen target source output)
  set(path ${PROJECT_BINARY_DIR}/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${includes} -I${PROJECT_SOURCE_DIR}
            ${PROJECT_SOURCE_DIR}/${source} -o ${path} -d ${path}.d --write-if-changed
    DEPENDS ${PROJECT_SOURCE_DIR}/${source}
    DEPFILE ${path}.d)
  string(MAKE_C_IDENTIFIER ${output} step)
  add_custom_target(${step} DEPENDS ${path})
  add_dependencies(${target} ${step})
endfunction()

add_custom_target(edgewise_generated)
add_custom_target(edgewise-docs)
