# A user's project, as docs/install.md shows it. GPU_FLAGS and GPU_LIBRARY say how to use HIP or CUDA.
cmake_minimum_required(VERSION 3.25)
project(app C)

if(GEMMJIT_URL)
  include(FetchContent)
  FetchContent_Declare(gemmjit GIT_REPOSITORY ${GEMMJIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(gemmjit)
else()
  find_package(gemmjit 0.1 REQUIRED)
endif()

add_executable(app ../../../examples/first_gemm.c)
target_compile_options(app PRIVATE ${GPU_FLAGS})
target_link_libraries(app PRIVATE gemmjit::gemmjit ${GPU_LIBRARY})
install(TARGETS app)

add_custom_target(kernels ALL
  COMMAND gemmjit::command warm ${CMAKE_CURRENT_SOURCE_DIR}/shapes.txt --target gfx90a --cache kernels.db)
