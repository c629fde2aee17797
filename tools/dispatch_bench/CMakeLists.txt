add_executable(gemmjit-dispatch-bench main.cpp repeats.cpp stage.cpp sweeps.cpp)
target_link_libraries(gemmjit-dispatch-bench PRIVATE gemmjit::gemmjit gemmjit_runtime gemmjit_tools)
