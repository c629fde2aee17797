find_package(nlohmann_json REQUIRED)
find_path(HIREDIS_INCLUDE_DIR hiredis/hiredis.h REQUIRED)
find_library(HIREDIS_LIBRARY hiredis REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmjit_cache_tools STATIC ${sources})
target_include_directories(gemmjit_cache_tools SYSTEM PRIVATE ${HIREDIS_INCLUDE_DIR})
target_link_libraries(gemmjit_cache_tools PUBLIC gemmjit_tools gemmjit_jit gemmjit_cache
                                          PRIVATE nlohmann_json::nlohmann_json ${HIREDIS_LIBRARY})
