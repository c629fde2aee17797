# gemmjit_embed(TARGET FUNCTION FILE...) gives TARGET the function
#   std::string_view gemmjit::FUNCTION(std::string_view file);
# which returns the text of one of the files, named relative to the calling folder, or nothing.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(gemmjit_embed target function)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DFUNCTION=${function} "-DFILES=${ARGN}"
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      VERBATIM)
    target_sources(${target} PRIVATE ${output})
  endfunction()
  return()
endif()

set(code "#include <string_view>\nnamespace gemmjit {\nstd::string_view ${FUNCTION}(std::string_view file) {\n")
foreach(name IN LISTS FILES)
  file(READ ${name} text)
  string(APPEND code "  if (file == \"${name}\") return R\"embedded(${text})embedded\";\n")
endforeach()
file(WRITE ${OUTPUT} "${code}  return {};\n}\n}\n")
