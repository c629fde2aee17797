add_library(gemmjit_test_rig STATIC rig.cpp)
gemmjit_export_folder(gemmjit_test_rig)
target_link_libraries(gemmjit_test_rig PUBLIC gemmjit::gemmjit gemmjit_runtime gemmjit_simulator_control doctest::doctest)
