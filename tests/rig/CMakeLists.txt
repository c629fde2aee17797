add_library(gemmjit_test_rig STATIC rig.cpp)
target_include_directories(gemmjit_test_rig PUBLIC ..)
target_link_libraries(gemmjit_test_rig PUBLIC gemmjit::gemmjit gemmjit_runtime gemmjit_simulator_control doctest::doctest)
