# The internals, which the command and the tests link.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmjit_runtime STATIC ${sources})
gemmjit_export_folder(gemmjit_runtime)
target_link_libraries(gemmjit_runtime PUBLIC gemmjit_jit $<TARGET_NAME_IF_EXISTS:gemmjit_cache>)
