find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN edgewise
  native/Call.cpp
  native/Deploy.cpp
  native/DeviceArray.cpp
  native/Frameworks.cpp
  native/Input.cpp
  native/Module.cpp
  native/Placement.cpp
  native/PyTorchMemory.cpp
  native/Sampling.cpp
  native/Scalar.cpp
  native/Sparse.cpp
  native/Store.cpp)
target_link_libraries(_native PRIVATE edgewise_compiler edgewise_runtime)
if(SKBUILD)
  include(${PROJECT_SOURCE_DIR}/cmake/wheel/Extension.cmake)
else()
  set_target_properties(_native PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/edgewise)
endif()
