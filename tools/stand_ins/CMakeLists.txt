add_executable(gemmjit-stand-in main.cpp results.cpp)
target_link_libraries(gemmjit-stand-in PRIVATE gemmjit_command)

# The links that bear the originals' names have a folder of their own, so that they never hide the originals on PATH.
set(links ${PROJECT_BINARY_DIR}/stand-ins)
file(MAKE_DIRECTORY ${links})
foreach(name rocblas-bench hipblaslt-bench ckProfiler)
  file(CREATE_LINK ../gemmjit-stand-in ${links}/${name} SYMBOLIC)
endforeach()
gemmjit_install(gemmjit-stand-in ${GEMMJIT_PRIVATE_DIR})
install(DIRECTORY ${links} DESTINATION ${GEMMJIT_PRIVATE_DIR})
