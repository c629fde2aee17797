file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmjit_bench STATIC ${sources})
target_link_libraries(gemmjit_bench PUBLIC gemmjit_check)
