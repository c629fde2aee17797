gemmjit_add_tests(measure gemmjit_bench)
add_dependencies(measure_tests gemmjit_cli)

add_subdirectory(gpu)
