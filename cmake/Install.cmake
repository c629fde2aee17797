# Where things are installed. Every file finds the others by a path from its own folder, so the whole tree can be moved.
include(GNUInstallDirs)

# For what is on no search path: the compile worker, the simulator, the stand-ins and the bundled libraries.
set(GEMMJIT_PRIVATE_DIR ${CMAKE_INSTALL_LIBDIR}/gemmjit)

# Sets RESULT to the path that leads from one install folder to another.
function(gemmjit_path_between result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from} OUTPUT_VARIABLE path)
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# Installs a program or shared library, which there finds libgemmjit and the bundled libraries. With a further
# `EXPORT gemmjit`, find_package imports it.
function(gemmjit_install target folder)
  gemmjit_path_between(to_public ${folder} ${CMAKE_INSTALL_LIBDIR})
  gemmjit_path_between(to_private ${folder} ${GEMMJIT_PRIVATE_DIR})
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_private} $ORIGIN/${to_public})
  install(TARGETS ${target} ${ARGN} RUNTIME_DEPENDENCY_SET gemmjit_libraries DESTINATION ${folder})
endfunction()
