add_library(edgewise_runtime ${EDGEWISE_LIBRARY_TYPE}
  Call.cpp
  Context.cpp
  CpuFeatures.cpp
  CpuProcessor.cpp
  File.cpp
  Graph.cpp
  GraphApi.cpp
  GraphOrigins.cpp
  Heap.cpp
  Host.cpp
  Ids.cpp
  Launch.cpp
  Matmul.cpp
  Memory.cpp
  Module.cpp
  Partition.cpp
  Selection.cpp
  SharedLibrary.cpp
  Status.cpp
  Tensor.cpp
  Threads.cpp
  Totals.cpp
  Transfer.cpp
  Workspace.cpp
  cuda/Cublas.cpp
  cuda/Device.cpp
  cuda/DeviceCall.cpp
  cuda/DeviceLaunch.cpp
  cuda/Driver.cpp
  cuda/GraphState.cpp
  cuda/GraphSteps.cpp
  cuda/Primitives.cpp
  cuda/Program.cpp
  cuda/Queue.cpp
  cuda/RuntimeKernels.cpp
  cuda/StridedCopy.cpp
  kv/Devices.cpp
  kv/Optimizer.cpp
  kv/Rows.cpp
  kv/Store.cpp
  kv/StoreApi.cpp
  kv/Sum.cpp
  model/ModelApi.cpp
  model/Safetensors.cpp
  model/Weights.cpp
  sampling/Blocks.cpp
  sampling/Inputs.cpp
  sampling/Neighbors.cpp
  sampling/Recycler.cpp
  sampling/SampledEdges.cpp
  sampling/SamplingApi.cpp
  sampling/SamplingHost.cpp
  sampling/Scratch.cpp
  sampling/Tags.cpp
  sampling/TopK.cpp
  sampling/Weights.cpp
  sparse/Axes.cpp
  sparse/Check.cpp
  sparse/Coalesce.cpp
  sparse/Convert.cpp
  sparse/CountingSort.cpp
  sparse/DenseRows.cpp
  sparse/Entries.cpp
  sparse/InferShape.cpp
  sparse/Marks.cpp
  sparse/Mask.cpp
  sparse/Offsets.cpp
  sparse/RadixSort.cpp
  sparse/Result.cpp
  sparse/Sort.cpp
  sparse/SparseApi.cpp
  sparse/SparseHost.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/Kernels.ptx.inc)

include(cuda/Kernels.cmake)
edgewise_embed_ptx(Kernels.ptx
  cuda/ArrayKernels.cu cuda/GraphKernels.cu cuda/SortKernels.cu cuda/StepKernels.cu)
target_include_directories(edgewise_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

find_package(nlohmann_json 3 REQUIRED)
target_link_libraries(edgewise_runtime PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
edgewise_export_only_the_api(edgewise_runtime)

# PyTorch ships an OpenMP runtime with this soname, so a process gets one pool for both.
target_link_libraries(edgewise_runtime
  PUBLIC edgewise_headers
  PRIVATE -l:libgomp.so.1 ${CMAKE_DL_LIBS})
# It is quick to compile, and its conversions are timed even in a development build.
target_compile_options(edgewise_runtime PRIVATE $<$<CONFIG:Release>:-O2>)
# Square roots vectorise only if they need not set errno.
target_compile_options(edgewise_runtime PRIVATE -fno-math-errno)
