# The package refers to its files by relative paths alone, so it can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Edgewise)
# DLPack has a folder of its own, where it cannot replace another installed copy.
set(dlpack_folder ${CMAKE_INSTALL_INCLUDEDIR}/edgewise/third_party)
file(GLOB headers CONFIGURE_DEPENDS include/edgewise/[a-z]*.h include/edgewise/*.hpp)
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/edgewise)
install(FILES ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION ${dlpack_folder}/dlpack)

set(targets edgewise_headers edgewise_runtime)
set(pkg_config_names runtime)
set_target_properties(edgewise_headers PROPERTIES EXPORT_NAME headers)
set_target_properties(edgewise_runtime PROPERTIES EXPORT_NAME runtime)
if(EDGEWISE_BUILD_COMPILER)
  list(APPEND targets edgewise_compiler edgewise-compile edgewise-run)
  list(APPEND pkg_config_names jit)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(edgewise_compiler PROPERTIES EXPORT_NAME jit INSTALL_RPATH $ORIGIN)
  set_target_properties(edgewise-compile PROPERTIES EXPORT_NAME compile)
  set_target_properties(edgewise-run PROPERTIES EXPORT_NAME run INSTALL_RPATH $ORIGIN/${bin_to_lib})
  # These two are for working on IR, and use the system's MLIR.
  set_target_properties(edgewise-opt edgewise-lsp-server PROPERTIES INSTALL_RPATH ${LLVM_LIBRARY_DIR})
  install(TARGETS edgewise-opt edgewise-lsp-server)
endif()
install(TARGETS ${targets} EXPORT EdgewiseTargets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${dlpack_folder})
install(EXPORT EdgewiseTargets NAMESPACE Edgewise:: DESTINATION ${package_folder})

write_basic_package_version_file(EdgewiseConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/EdgewiseConfig.cmake ${CMAKE_CURRENT_LIST_DIR}/AddModel.cmake
              ${PROJECT_BINARY_DIR}/EdgewiseConfigVersion.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name IN LISTS pkg_config_names)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/edgewise-${name}.pc.in edgewise-${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/edgewise-${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
