file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "_main.cpp$")
add_library(gemmjit_bench STATIC ${sources})
target_link_libraries(gemmjit_bench PUBLIC gemmjit_check)

add_executable(gemmjit_random random_main.cpp)
set_target_properties(gemmjit_random PROPERTIES OUTPUT_NAME gemmjit-random)
target_link_libraries(gemmjit_random PRIVATE gemmjit_bench)
