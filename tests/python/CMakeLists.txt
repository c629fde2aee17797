if(NOT GEMMJIT_PYTHON)
  add_test(NAME python COMMAND ${CMAKE_COMMAND} -E echo "skipped: GEMMJIT_PYTHON is off")
  set_tests_properties(python PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
function(add_python_test name)
  add_test(NAME python_${name} COMMAND Python::Interpreter -B -m unittest -v ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python_${name} PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python
                       SKIP_REGULAR_EXPRESSION "PyTorch is not installed")
endfunction()
add_python_test(arrays test_arrays)
add_python_test(torch test_torch test_fused test_groups test_quantised test_transformers
  test_complex test_backend test_optimize test_models)
# Each kernel takes a second or two to compile, so only these tests of the module.
add_python_test(simulated_torch test_simulated_torch -k kept_product -k fp8_result -k four_bit_experts -k do_not_fit
  -k SimulatedComplex -k cached_graph -k Swapping.test_autocast)
add_python_test(configs test_configs)
set_property(TEST python_configs APPEND PROPERTY ENVIRONMENT GEMMJIT_MODE=cache_only)
set_property(TEST python_arrays python_simulated_torch python_configs APPEND PROPERTY ENVIRONMENT
  GEMMJIT_SIMULATED_GPUS=gfx90a@104,gfx90a@104 GEMMJIT_RUNTIME=$<TARGET_FILE:gemmjit_simulator>
  GEMMJIT_COMPILER=$<TARGET_FILE:gemmjit_simulator> CUDA_VISIBLE_DEVICES=)
