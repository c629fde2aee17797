gemmjit_add_tests(cache gemmjit_runtime gemmjit_cache_tools)
add_dependencies(cache_tests fake_hiprtc gemmjit_cli cache_replay)
set_source_files_properties(command_test.cpp PROPERTIES COMPILE_DEFINITIONS
  GEMMJIT_MANY_PROBLEMS="${PROJECT_SOURCE_DIR}/../shared/workloads/public/tunableop_image_embed.csv")
configure_file(fixtures/version1.db ${PROJECT_BINARY_DIR} COPYONLY)

add_executable(cache_benchmark benchmark/main.cpp)
target_link_libraries(cache_benchmark PRIVATE gemmjit_cache)

add_executable(cache_replay replay/main.cpp)
target_link_libraries(cache_replay PRIVATE gemmjit_runtime gemmjit_workload)
add_dependencies(cache_replay gemmjit_simulator)
add_test(NAME cache_faults COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults.sh ${PROJECT_BINARY_DIR})
