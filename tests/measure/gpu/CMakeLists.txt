include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

gemmjit_add_tests(gpu gemmjit_command gemmjit_family_support)
set(cases complex.txt fused.txt hazards.txt hopper.txt mma.txt quantised.txt types.txt)
list(TRANSFORM cases PREPEND ../../measure/cases/)
gemmjit_embed(gpu_tests embedded_cases ${cases})
set_tests_properties(gpu PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: there is no GPU")
target_compile_options(gpu_tests PRIVATE -O2)  # these compute on the host too
