include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

gemmjit_add_tests(nvidia_families gemmjit_family_support)
gemmjit_embed(nvidia_families_tests embedded_cases ../../measure/cases/complex.txt
  ../../measure/cases/fused.txt ../../measure/cases/mma.txt ../../measure/cases/quantised.txt)
