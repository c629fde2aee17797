add_library(gemmjit_amd_audit STATIC audit.cpp listing.cpp)
target_link_libraries(gemmjit_amd_audit PUBLIC gemmjit_check gemmjit_cache_tools)

add_executable(gemmjit-amd-audit main.cpp)
target_link_libraries(gemmjit-amd-audit PRIVATE gemmjit_amd_audit gemmjit_workload)
