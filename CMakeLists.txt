# The C libraries. `pip install .` runs this file too, with the Python package as the prefix.
cmake_minimum_required(VERSION 3.18...3.31)

file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/py/flightrec/__init__.py" version_line REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(flightrec VERSION ${version} LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(FLIGHTREC_INSTALL "Install flightrec's headers and libraries" ${top_level})
option(FLIGHTREC_FOR_NEWER_GLIBC "Build with glibc 2.28 for use with that and all later ones" OFF)

# The number in the SONAME. It rises only if programs linked with an earlier release would break.
set(abi_version 1)
set(native "${PROJECT_SOURCE_DIR}/native")

# Only the public headers are on a client's path: it may have a layout.h of its own.
set(staged "${PROJECT_BINARY_DIR}/include")
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${native}/include" native/include/*)
foreach(header IN LISTS headers)
  configure_file("${native}/include/${header}" "${staged}/recorder/${header}" COPYONLY)
endforeach()
foreach(header recorder.h recorder_ring.h)
  file(CONFIGURE OUTPUT "${staged}/common/recorder/${header}"
       CONTENT "#include \"../../recorder/${header}\"\n")
endforeach()

function(flightrec_add_objects name directory)
  file(GLOB sources CONFIGURE_DEPENDS "${directory}/*.c" "${directory}/*/*.c")
  if(directory MATCHES "/tracers/schedule$") # it is the thread tracer, and more
    file(GLOB wrappers CONFIGURE_DEPENDS "${directory}/../threads/*.c")
    list(APPEND sources ${wrappers})
  endif()
  add_library(${name}-objects OBJECT EXCLUDE_FROM_ALL ${sources})
  set_target_properties(${name}-objects PROPERTIES
    C_STANDARD 11 C_EXTENSIONS ON POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET default)
  # Recording stays fast in a client's debug build.
  target_compile_options(${name}-objects PRIVATE -O2 -fno-plt -pthread)
endfunction()

# Programs that need the name without a version find it too: it is the link for the linker.
function(flightrec_add_shared name output_name)
  add_library(${name}-shared SHARED $<TARGET_OBJECTS:${name}-objects>)
  # nodelete: threads and signal handlers still call the library after a plugin is unloaded.
  # now: no lazy binding in a signal handler, which may have little stack.
  target_link_options(${name}-shared PRIVATE LINKER:-z,nodelete,-z,now)
  set_target_properties(${name}-shared PROPERTIES
    OUTPUT_NAME ${output_name} SOVERSION ${abi_version})
endfunction()

# A preloaded tracer has a hidden copy of the library, so it replaces none of the program's.
function(flightrec_hide_library_in tracer)
  target_link_libraries(${tracer} PRIVATE flightrec)
  target_link_options(${tracer} PRIVATE LINKER:--exclude-libs,libflightrec.a)
endfunction()

# Makes lib${name}.a and lib${name}.so from one set of objects.
function(flightrec_add_libraries name directory static_alias shared_alias)
  flightrec_add_objects(${name} "${directory}")
  add_library(${name} STATIC $<TARGET_OBJECTS:${name}-objects>)
  flightrec_add_shared(${name} ${name})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${static_alias})
  set_target_properties(${name}-shared PROPERTIES EXPORT_NAME ${shared_alias})
  add_library(flightrec::${static_alias} ALIAS ${name})
  add_library(flightrec::${shared_alias} ALIAS ${name}-shared)

  foreach(target ${name} ${name}-shared)
    target_include_directories(${target} INTERFACE
      "$<BUILD_INTERFACE:${staged}/recorder>" "$<BUILD_INTERFACE:${staged}>"
      $<INSTALL_INTERFACE:include/recorder> $<INSTALL_INTERFACE:include>)
    target_link_libraries(${target} PUBLIC -pthread ${CMAKE_DL_LIBS})
    if(FLIGHTREC_INSTALL)
      install(TARGETS ${target} EXPORT flightrec DESTINATION lib)
    else()
      set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endforeach()
endfunction()

flightrec_add_libraries(flightrec "${native}" flightrec shared)

file(GLOB tracers CONFIGURE_DEPENDS RELATIVE "${native}/tracers" native/tracers/*)
foreach(tracer IN LISTS tracers)
  if(IS_DIRECTORY "${native}/tracers/${tracer}")
    flightrec_add_libraries(
      flightrec-${tracer} "${native}/tracers/${tracer}" ${tracer} ${tracer}-shared)
    target_link_libraries(flightrec-${tracer} PUBLIC flightrec)
    flightrec_hide_library_in(flightrec-${tracer}-shared)
  endif()
endforeach()

if(FLIGHTREC_FOR_NEWER_GLIBC)
  include(native/cmake/newer_glibc.cmake)
endif()
if(FLIGHTREC_INSTALL)
  include(native/cmake/install.cmake)
endif()
