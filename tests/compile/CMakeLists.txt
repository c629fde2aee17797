add_library(fake_hiprtc MODULE fake/hiprtc.cpp)
gemmjit_add_tests(compile gemmjit_jit)
add_dependencies(compile_tests fake_hiprtc)
