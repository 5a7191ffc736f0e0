# The thread tracer must see the waits that glibc 2.30 added, and must not offer them where they
# are lacking. So there are two, as of the scheduler that holds it, and `flightrec run` chooses.
foreach(tracer threads schedule)
  target_compile_definitions(flightrec-${tracer}-objects PRIVATE FREC_FOR_NEWER_GLIBC)

  set(older flightrec-older-${tracer})
  flightrec_add_objects(${older} "${native}/tracers/${tracer}")
  flightrec_add_shared(${older} flightrec-${tracer})
  flightrec_hide_library_in(${older}-shared)
  set_target_properties(${older}-shared PROPERTIES LIBRARY_OUTPUT_DIRECTORY glibc-2.28)
  install(TARGETS ${older}-shared DESTINATION lib/glibc-2.28)
endforeach()
