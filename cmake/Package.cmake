# What is installed beside the binaries, and the .deb and tarball that hold it all.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/gemmjit TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gemmjit RENAME copyright)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gemmjit OPTIONAL)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gemmjit)

# find_package. A program written for one release works with every later one.
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gemmjit)
write_basic_package_version_file(gemmjit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT gemmjit NAMESPACE gemmjit:: FILE gemmjit-targets.cmake DESTINATION ${config_dir})
install(FILES cmake/gemmjit-config.cmake ${PROJECT_BINARY_DIR}/gemmjit-config-version.cmake DESTINATION ${config_dir})

gemmjit_path_between(to_include ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_INCLUDEDIR})
configure_file(cmake/gemmjit.pc.in gemmjit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gemmjit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# These libraries change their sonames from one distribution to the next, or are often missing. SQLite stays the
# system's: a process has one copy of it, and the application may need a newer one than ours.
if(GEMMJIT_BUNDLE)
  install(RUNTIME_DEPENDENCY_SET gemmjit_libraries DESTINATION ${GEMMJIT_PRIVATE_DIR}
    PRE_INCLUDE_REGEXES "^lib(fmt|xxhash|yaml-cpp|hiredis)\\." PRE_EXCLUDE_REGEXES ".")
  foreach(name fmt xxhash yaml-cpp hiredis cli11)
    install(FILES /usr/share/doc/lib${name}-dev/copyright OPTIONAL
      DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gemmjit/licences RENAME ${name})
  endforeach()
  install(FILES /usr/share/doc/nlohmann-json3-dev/copyright OPTIONAL
    DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gemmjit/licences RENAME nlohmann-json)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The gemmjit project")
  set(CPACK_PACKAGE_DESCRIPTION "A library and a command that compile a GEMM kernel for the exact problem at hand with
hipRTC or NVRTC, cache it in SQLite and launch it.")
  set(CPACK_PACKAGE_FILE_NAME gemmjit-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++") # for the simulator
  set(CPACK_POST_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/RepackDeb.cmake)
  include(CPack)
endif()
