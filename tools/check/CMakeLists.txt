include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB helpers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} helpers/*.cuh)
add_library(gemmjit_check STATIC ${sources})
gemmjit_embed(gemmjit_check embedded_helper ${helpers})
target_link_libraries(gemmjit_check PUBLIC gemmjit_tools gemmjit_runtime gemmjit_simulator_control)
