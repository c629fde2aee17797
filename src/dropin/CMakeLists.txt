# Headers of the other folders, without their libraries.
add_library(gemmjit_tally STATIC sequel.cpp tally.cpp)
target_include_directories(gemmjit_tally PUBLIC $<TARGET_PROPERTY:gemmjit_runtime,INTERFACE_INCLUDE_DIRECTORIES>)

add_library(gemmjit_dropin_server MODULE server.cpp)
target_link_libraries(gemmjit_dropin_server PRIVATE gemmjit_runtime)

# What LD_PRELOAD names. See server.hpp for why it links nothing.
add_library(gemmjit_dropin MODULE blas.cpp blas_lt.cpp dlsym.cpp ending.cpp product.cpp real.cpp request.cpp)
target_compile_definitions(gemmjit_dropin PRIVATE GEMMJIT_SERVER_FILE="$<TARGET_FILE_NAME:gemmjit_dropin_server>")
target_link_libraries(gemmjit_dropin PRIVATE gemmjit_tally ${CMAKE_DL_LIBS})
target_link_options(gemmjit_dropin PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
# Its call of the next dlsym must be a jump, in any kind of build.
set_source_files_properties(dlsym.cpp PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all"
                                                 SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(gemmjit_dropin gemmjit_dropin_server)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(library gemmjit_dropin gemmjit_dropin_server)
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${exports})
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs)
  gemmjit_install(${library} ${GEMMJIT_PRIVATE_DIR})
endforeach()
