file(GLOB sources CONFIGURE_DEPENDS *.cpp families/*.cpp families/*/*.cpp compile/*.cpp)
add_library(gemmjit_jit STATIC ${sources})
gemmjit_export_folder(gemmjit_jit)
target_link_libraries(gemmjit_jit PUBLIC gemmjit_templates fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# The worker lies beside the library and the command in a build, and in libexec when they are installed.
include(GNUInstallDirs)
file(RELATIVE_PATH worker_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/gemmjit)
file(RELATIVE_PATH worker_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/gemmjit)
set_source_files_properties(compile/locate.cpp PROPERTIES COMPILE_DEFINITIONS
  "GEMMJIT_WORKER_FROM_LIB=\"${worker_from_lib}\";GEMMJIT_WORKER_FROM_BIN=\"${worker_from_bin}\"")

file(GLOB worker_sources CONFIGURE_DEPENDS compile/worker/*.cpp)
add_executable(gemmjit-worker ${worker_sources} compile/elf.cpp compile/locate.cpp compile/message.cpp)
gemmjit_export_folder(gemmjit-worker)
target_link_libraries(gemmjit-worker PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(gemmjit_jit gemmjit-worker)
