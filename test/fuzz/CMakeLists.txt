# With AddressSanitizer, the code that judges input reports its coverage to libFuzzer. Any other
# build links the same fuzzers, which then see only their own.
if(EDGEWISE_SANITIZERS MATCHES address)
  target_compile_options(edgewise_runtime PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(edgewise_dialect PRIVATE -fsanitize=fuzzer-no-link)
  file(GLOB normalizer ${PROJECT_SOURCE_DIR}/lib/Transforms/Normalize/*.cpp)
  # The shorter flag would not fit the precompiled header.
  set_source_files_properties(${normalizer} TARGET_DIRECTORY edgewise_passes
                              PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=inline-8bit-counters,pc-table)
endif()

add_library(edgewise-fuzz-support OBJECT Support.cpp)
target_include_directories(edgewise-fuzz-support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(edgewise-fuzz-support PUBLIC edgewise_runtime)
add_library(edgewise-fuzz-confinement OBJECT Confinement.cpp)

function(add_fuzzer name)
  add_executable(edgewise-fuzz-${name} ${ARGN})
  target_compile_options(edgewise-fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(edgewise-fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(edgewise-fuzz-${name} PRIVATE edgewise-fuzz-support)
endfunction()

set(run ${PROJECT_SOURCE_DIR}/tools/edgewise-run)
add_fuzzer(files FilesFuzzer.cpp ${run}/Files.cpp ${run}/Npy.cpp ${run}/Options.cpp)
target_link_libraries(edgewise-fuzz-files PRIVATE edgewise-fuzz-confinement)

add_fuzzer(api ApiFuzzer.cpp Arguments.cpp ModuleCalls.cpp SamplingCalls.cpp SparseCalls.cpp
               StoreCalls.cpp)
target_link_libraries(edgewise-fuzz-api PRIVATE edgewise-fuzz-confinement)

add_library(edgewise-fuzz-mutator OBJECT IrMutator.cpp)
set(jit ${PROJECT_SOURCE_DIR}/lib/Jit)
add_fuzzer(compiler CompilerFuzzer.cpp ${jit}/Cache.cpp ${jit}/Eviction.cpp)
target_link_libraries(edgewise-fuzz-compiler PRIVATE
  edgewise-fuzz-mutator edgewise_compiler edgewise_passes edgewise_dialect MLIR LLVM)

add_custom_target(edgewise-fuzzers DEPENDS
  edgewise-fuzz-api edgewise-fuzz-compiler edgewise-fuzz-files edgewise-opt edgewise_emulator)

function(add_quick_run name runs seed)
  add_test(NAME edgewise-fuzz-${name}${ARGN}
    COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${name}
            --build ${PROJECT_BINARY_DIR} --runs ${runs} --seed ${seed})
endfunction()
add_quick_run(files 50000 1)
add_quick_run(api 20000 1)
add_quick_run(compiler 3000 1)
if(EDGEWISE_BUILD_PYTHON)
  add_quick_run(readers 2000 1)
  set_tests_properties(edgewise-fuzz-readers PROPERTIES
    SKIP_REGULAR_EXPRESSION "No module named 'atheris'")
  # The tests of random programs have the seeds from 0 on.
  add_quick_run(differential 3 100000)
  add_quick_run(differential 1 480402379 -weighted-sum-on-a-hub)
  add_quick_run(differential 1 820725397 -gradient-that-cancels)
  add_quick_run(differential 1 362924892 -lucky-pytorch)
  add_quick_run(differential 1 362924921 -degree-in-bf16)
  add_quick_run(differential 1 362925199 -softmax-on-a-hub)
  add_quick_run(differential 1 445592967 -features-that-cancel)
endif()
