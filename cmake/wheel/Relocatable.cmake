# pip puts the sources and the build requirements in new temporary folders every time. This keeps
# those names out of the compiler's input, so that ccache serves one build from another.
if(EDGEWISE_CCACHE)
  # Clang takes the working folder from PWD, and writes it into precompiled headers.
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER
       ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} PWD=/proc/self/cwd)
  # ccache makes a search path relative, but not the header's path in CMake's own flags.
  foreach(step CREATE USE)
    list(TRANSFORM CMAKE_CXX_COMPILE_OPTIONS_${step}_PCH REPLACE <PCH_HEADER> cmake_pch.hxx)
  endforeach()
  add_compile_options(-I$<TARGET_PROPERTY:BINARY_DIR>/CMakeFiles/$<TARGET_PROPERTY:NAME>.dir)
endif()

foreach(package nanobind tvm_ffi)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(COPY ${folder} DESTINATION ${PROJECT_BINARY_DIR} PATTERN *.so EXCLUDE)
endforeach()
set(nanobind_DIR ${PROJECT_BINARY_DIR}/nanobind/cmake)
set(DLPACK_INCLUDE_DIR ${PROJECT_BINARY_DIR}/tvm_ffi/include)
