file(GLOB sources CONFIGURE_DEPENDS *.cpp families/*.cpp compile/*.cpp)
add_library(gemmjit_jit STATIC ${sources})
gemmjit_export_folder(gemmjit_jit)
target_link_libraries(gemmjit_jit PUBLIC gemmjit_templates fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
