# Makes _native self-contained. It exports only its entry point, so that its LLVM and another in the
# same process, such as Triton's, never see each other.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(_native PRIVATE
  LINKER:--version-script=${exports},--gc-sections,--as-needed,--strip-all)
target_compile_options(_native PRIVATE -O2)
# PyTorch's libgomp.so.1 is then the one loaded, whichever package is imported first.
set_target_properties(_native PROPERTIES LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN/../torch/lib)
install(TARGETS _native LIBRARY DESTINATION edgewise)
