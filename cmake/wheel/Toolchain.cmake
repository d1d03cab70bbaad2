# Read before project() when pip builds the wheel. pip cannot install these tools, so name them.
find_program(CMAKE_C_COMPILER clang-22)
find_program(CMAKE_CXX_COMPILER clang++-22)
find_program(EDGEWISE_LLD ld.lld-22)
find_path(MLIR_DIR MLIRConfig.cmake HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_program(EDGEWISE_TABLEGEN mlir-tblgen HINTS ${MLIR_DIR}/../../../bin)
find_path(LLVM_DIR LLVMConfig.cmake HINTS ${MLIR_DIR}/../llvm)

set(missing "")
foreach(part CMAKE_C_COMPILER CMAKE_CXX_COMPILER EDGEWISE_LLD MLIR_DIR EDGEWISE_TABLEGEN LLVM_DIR)
  if(NOT ${part})
    string(APPEND missing " ${part}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR
    "Building Edgewise from source needs Clang, LLD, LLVM and MLIR 22. On Debian or Ubuntu:\n"
    "  sudo apt-get install clang-22 lld-22 llvm-22-dev libmlir-22-dev mlir-22-tools nlohmann-json3-dev libgomp1 python3-dev\n"
    "If your release lacks them, add the LLVM project's apt repository for version 22. "
    "If they are installed elsewhere, give pip `-C cmake.define.NAME=PATH` for each of:${missing}")
endif()

# Compile times are spent in LLVM's own archives, so optimising our passes further gains little.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG" CACHE STRING "")
add_link_options(--ld-path=${EDGEWISE_LLD})
