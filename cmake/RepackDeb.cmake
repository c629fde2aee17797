# Run by CPack, which counts a symbolic link as a copy of its target and so doubles the .deb's Installed-Size.
if(CPACK_GENERATOR STREQUAL DEB)
  execute_process(COMMAND_ERROR_IS_FATAL ANY WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY} COMMAND sh -ec [[
    dpkg-deb --raw-extract "$0" repack
    sed -i "s/^Installed-Size:.*/Installed-Size: $(du -sk --apparent-size repack | cut -f1)/" repack/DEBIAN/control
    dpkg-deb --root-owner-group --build repack "$0"
  ]] ${CPACK_PACKAGE_FILES})
endif()
