gemmjit_add_tests(workload gemmjit_workload)
target_compile_definitions(workload_tests PRIVATE GEMMJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Every build compiles the fuzz target, so that it cannot rot; `tools/dev fuzz` links it with libFuzzer.
add_library(workload_fuzz_target OBJECT fuzz/fuzz_target.cpp)
target_link_libraries(workload_fuzz_target PUBLIC gemmjit_workload)
if(GEMMJIT_FUZZ)
  target_compile_definitions(gemmjit_workload PUBLIC FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  add_executable(workload_fuzzer)
  target_link_libraries(workload_fuzzer PRIVATE workload_fuzz_target)
  target_link_options(workload_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
