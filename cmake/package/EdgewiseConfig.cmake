# Defines Edgewise::runtime and, if the compiler is installed, Edgewise::jit and edgewise_add_model.
include(${CMAKE_CURRENT_LIST_DIR}/EdgewiseTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/AddModel.cmake)

foreach(component IN LISTS Edgewise_FIND_COMPONENTS)
  if(TARGET Edgewise::${component})
    set(Edgewise_${component}_FOUND TRUE)
  elseif(Edgewise_FIND_REQUIRED_${component})
    set(Edgewise_FOUND FALSE)
    set(Edgewise_NOT_FOUND_MESSAGE "This installation of Edgewise has no '${component}'.")
  endif()
endforeach()
