include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

file(GLOB_RECURSE templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cuh)
add_library(gemmjit_templates STATIC)
gemmjit_embed(gemmjit_templates embedded_template ${templates})
gemmjit_export_folder(gemmjit_templates)
