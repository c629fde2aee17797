include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED COMPONENTS context)
find_path(GEMMJIT_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS $ENV{ROCM_PATH}/include /opt/rocm/include REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS library/*.cpp)
add_library(gemmjit_simulator SHARED ${sources})
gemmjit_embed(gemmjit_simulator embedded_prelude kernel/abi.cuh kernel/instructions.cuh kernel/prelude.cuh)
gemmjit_export_folder(gemmjit_simulator)
target_include_directories(gemmjit_simulator SYSTEM PRIVATE ${GEMMJIT_HIP_INCLUDE_DIR})
target_compile_definitions(gemmjit_simulator PRIVATE __HIP_PLATFORM_AMD__)
# It is too slow to use unless optimised, and sanitizers cannot follow its fibers.
target_compile_options(gemmjit_simulator PRIVATE -O2 -fno-sanitize=all)
set_source_files_properties(library/matrix.cpp library/lds.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_link_options(gemmjit_simulator PRIVATE LINKER:--build-id LINKER:-Bsymbolic LINKER:-z,nodelete)
target_link_libraries(gemmjit_simulator PRIVATE Boost::context fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

add_library(gemmjit_simulator_control STATIC control.cpp)
target_include_directories(gemmjit_simulator_control PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/headers)
target_link_libraries(gemmjit_simulator_control PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(gemmjit_simulator_control gemmjit_simulator)

gemmjit_path_between(from_command ${CMAKE_INSTALL_BINDIR} ${GEMMJIT_PRIVATE_DIR})
target_compile_definitions(gemmjit_simulator_control PRIVATE
  GEMMJIT_SIMULATOR_FILE="$<TARGET_FILE_NAME:gemmjit_simulator>" GEMMJIT_SIMULATOR_INSTALL_FOLDER="${from_command}")
gemmjit_install(gemmjit_simulator ${GEMMJIT_PRIVATE_DIR})
