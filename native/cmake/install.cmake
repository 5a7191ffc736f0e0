# Headers and package files. None names the prefix: a wheel does not know where it will land.
include(CMakePackageConfigHelpers)

set(generated "${PROJECT_BINARY_DIR}/generated/lib")

# -lrecorder, as linker scripts, because a wheel cannot hold a symbolic link.
foreach(suffix a so)
  file(CONFIGURE OUTPUT "${generated}/librecorder.${suffix}"
       CONTENT "/* GNU ld script */\nINPUT(libflightrec.${suffix})\n")
endforeach()

function(flightrec_add_pkgconfig name version)
  configure_file(native/cmake/package.pc.in "${generated}/pkgconfig/${name}.pc" @ONLY)
endfunction()
flightrec_add_pkgconfig(flightrec ${PROJECT_VERSION})
# Clients of the original ask for its version, which is that of the interface in recorder.h.
flightrec_add_pkgconfig(recorder 1.2.3)

# A project that asks for 0.1 works with any later 0.x.
write_basic_package_version_file(
  "${generated}/cmake/flightrec/flightrec-config-version.cmake" COMPATIBILITY SameMajorVersion)

install(DIRECTORY "${staged}" "${generated}" DESTINATION .)
install(EXPORT flightrec NAMESPACE flightrec:: FILE flightrec-config.cmake
        DESTINATION lib/cmake/flightrec)

if(SKBUILD_DATA_DIR)
  set(shared "${SKBUILD_DATA_DIR}/share/cmake/flightrec")
  install(FILES native/cmake/find_installed.cmake
          DESTINATION "${shared}" RENAME flightrec-config.cmake)
  install(FILES "${generated}/cmake/flightrec/flightrec-config-version.cmake"
          DESTINATION "${shared}")
endif()
