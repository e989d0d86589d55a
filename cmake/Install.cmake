# What `cmake --install` and CPack ship. Specs and kernel sources are embedded, so nothing is looked up at run time, and
# an installed tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS kiln)
install(TARGETS kiln_library EXPORT kiln INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY runtime/include/kiln TYPE INCLUDE)
install(FILES README.md LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/kiln")
install(DIRECTORY docs examples specs kernel_sources DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/kiln"
        PATTERN ".*" EXCLUDE)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/kiln")
install(EXPORT kiln NAMESPACE kiln:: FILE kiln-config.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(kiln-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/kiln-config-version.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH KILN_PKGCONFIG_TO_PREFIX "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
configure_file(cmake/kiln.pc.in kiln.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/kiln.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Kiln project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # The CUDA toolkit comes under too many names to depend on; `kiln doctor` says if it is missing.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, binutils")
  include(CPack)
endif()
