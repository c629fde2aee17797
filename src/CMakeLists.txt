# The internals, which the command and the tests link. Only headers are needed of the vendors' runtimes.
file(GLOB sources CONFIGURE_DEPENDS *.cpp dispatch/*.cpp supply/*.cpp)
add_library(gemmjit_runtime STATIC ${sources} devices/hip_device.cpp devices/open_runtime.cpp devices/scratch.cpp
  api/call_table.cpp api/caller.cpp api/arguments.cpp api/translate.cpp)
target_include_directories(gemmjit_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
gemmjit_export_folder(gemmjit_runtime)
target_link_libraries(gemmjit_runtime PUBLIC gemmjit_jit $<TARGET_NAME_IF_EXISTS:gemmjit_cache>)

find_path(GEMMJIT_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS $ENV{ROCM_PATH}/include /opt/rocm/include REQUIRED)
target_include_directories(gemmjit_runtime SYSTEM PRIVATE ${GEMMJIT_HIP_INCLUDE_DIR})
target_compile_definitions(gemmjit_runtime PRIVATE __HIP_PLATFORM_AMD__)

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  target_sources(gemmjit_runtime PRIVATE devices/cuda_device.cpp)
  target_include_directories(gemmjit_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(gemmjit_runtime PRIVATE GEMMJIT_CUDA)
else()
  message(STATUS "No CUDA toolkit 12 or later: gemmjit will not run on NVIDIA GPUs")
endif()

# libgemmjit.so, which exports the C ABI and nothing else. dlclose leaves it mapped, since its threads may be running.
add_library(gemmjit_library SHARED api/gemmjit.cpp)
add_library(gemmjit::gemmjit ALIAS gemmjit_library)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
set_target_properties(gemmjit_library PROPERTIES
  OUTPUT_NAME gemmjit EXPORT_NAME gemmjit VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
target_compile_definitions(gemmjit_library PRIVATE GEMMJIT_VERSION="${PROJECT_VERSION}")
target_include_directories(gemmjit_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(gemmjit_library PRIVATE gemmjit_runtime)
target_link_options(gemmjit_library PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:-z,defs)
gemmjit_install(gemmjit_library ${CMAKE_INSTALL_LIBDIR} EXPORT gemmjit)

add_subdirectory(dropin)
