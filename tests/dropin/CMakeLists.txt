gemmjit_add_tests(dropin gemmjit_test_rig gemmjit_tools)

# The cases that run under `gemmjit run` are modules, which a bare program opens late, as Python opens its extensions.
add_executable(dropin_host client/host.c)
target_link_libraries(dropin_host PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(dropin_tests dropin_host gemmjit_cli)

function(gemmjit_add_client name)
  add_library(dropin_${name}_client MODULE client/${name}.cpp client/cases.cpp)
  target_link_libraries(dropin_${name}_client PRIVATE gemmjit_test_main gemmjit_test_rig gemmjit_tally ${ARGN})
  add_dependencies(dropin_tests dropin_${name}_client)
endfunction()

add_library(fake_blas SHARED fake/blas.cpp)
target_link_libraries(fake_blas PRIVATE gemmjit_tally)
gemmjit_add_client(amd fake_blas)

find_package(CUDAToolkit 12 QUIET)
if(TARGET CUDA::cublas AND TARGET CUDA::cublasLt)
  gemmjit_add_client(cuda CUDA::cublas CUDA::cublasLt)
  target_include_directories(dropin_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
target_include_directories(dropin_tests SYSTEM PRIVATE ${GEMMJIT_HIP_INCLUDE_DIR})
target_compile_definitions(dropin_tests PRIVATE __HIP_PLATFORM_AMD__ GEMMJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Some releases of these headers need AMD's own compiler.
include(CheckIncludeFileCXX)
set(CMAKE_REQUIRED_INCLUDES ${GEMMJIT_HIP_INCLUDE_DIR})
set(CMAKE_REQUIRED_DEFINITIONS -D__HIP_PLATFORM_AMD__)
check_include_file_cxx(rocblas/rocblas.h GEMMJIT_HAS_ROCBLAS)
check_include_file_cxx(hipblaslt/hipblaslt.h GEMMJIT_HAS_HIPBLASLT)
target_compile_definitions(dropin_tests PRIVATE
  $<$<BOOL:${GEMMJIT_HAS_ROCBLAS}>:GEMMJIT_HAS_ROCBLAS> $<$<BOOL:${GEMMJIT_HAS_HIPBLASLT}>:GEMMJIT_HAS_HIPBLASLT>)
