# Each folder here holds gemmjit.h as it was released, and is never edited. One program is built against each of them
# and against today's header, and all must print the same on today's library.
function(gemmjit_add_caller name headers)
  add_executable(${name} caller.c)
  target_include_directories(${name} BEFORE PRIVATE ${headers})
  target_include_directories(${name} SYSTEM PRIVATE ${GEMMJIT_HIP_INCLUDE_DIR})
  target_compile_definitions(${name} PRIVATE __HIP_PLATFORM_AMD__ SIMULATOR="$<TARGET_FILE:gemmjit_simulator>")
  target_link_libraries(${name} PRIVATE gemmjit::gemmjit gemmjit_simulator)
  set_target_properties(${name} PROPERTIES C_STANDARD 99)
endfunction()

gemmjit_add_caller(caller_today ${PROJECT_SOURCE_DIR}/include)
foreach(release 0.1.0)
  gemmjit_add_caller(caller_${release} ${release})
  add_test(NAME released_${release}
           COMMAND sh -ec "old=$($0); new=$($1); echo \"$old\"; test \"$old\" = \"$new\""
                   $<TARGET_FILE:caller_${release}> $<TARGET_FILE:caller_today>)
endforeach()
