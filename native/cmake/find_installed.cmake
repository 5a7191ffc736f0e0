# A wheel puts this in the environment's share/, where CMake looks because bin/ is on the PATH.
# Only the command knows where the environment keeps its packages.
execute_process(
  COMMAND "${CMAKE_CURRENT_LIST_DIR}/../../../bin/flightrec" config --cmake-dir
  OUTPUT_VARIABLE flightrec_installed OUTPUT_STRIP_TRAILING_WHITESPACE)
if(flightrec_installed)
  include("${flightrec_installed}/flightrec-config.cmake")
else()
  set(flightrec_FOUND FALSE)
  set(flightrec_NOT_FOUND_MESSAGE "`flightrec config --cmake-dir` failed: install flightrec again")
endif()
unset(flightrec_installed)
