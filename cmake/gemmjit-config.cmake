# Gives the library gemmjit::gemmjit and, if it was built, the command gemmjit::command.
include(${CMAKE_CURRENT_LIST_DIR}/gemmjit-targets.cmake)
