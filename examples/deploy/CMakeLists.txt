# A project of its own, built against the installed package. docs/tutorial-c.md has the commands.
cmake_minimum_required(VERSION 3.22)
project(EdgewiseExamples LANGUAGES C CXX)
find_package(Edgewise 0.1 REQUIRED)
set(MODEL "" CACHE PATH "The folder that train.py wrote")

add_executable(classify classify.c)
target_include_directories(classify PRIVATE ${MODEL})
target_link_libraries(classify PRIVATE ${MODEL}/libgat.a Edgewise::runtime m)

if(TARGET Edgewise::jit)
  # The same program, with the model compiled as part of this build.
  edgewise_add_model(gat ${MODEL}/gat.mlir CPU native)
  add_executable(classify-here classify.c)
  target_link_libraries(classify-here PRIVATE gat)

  add_executable(message-host message_host.cpp)
  target_compile_features(message-host PRIVATE cxx_std_20)
  target_link_libraries(message-host PRIVATE Edgewise::jit)
endif()
