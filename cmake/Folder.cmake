# Lets TARGET, and whatever links it, include the calling folder's headers as "FOLDER/header.hpp". The project's root is
# on no include path, so a dependency that points the wrong way fails to build.
function(gemmjit_export_folder target)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/headers)
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${headers}>)
endfunction()
