# The thread tracer must see the waits that glibc 2.30 added, and must not offer them where they
# are lacking. So there are two, and `flightrec run` chooses.
target_compile_definitions(flightrec-threads-objects PRIVATE FREC_FOR_NEWER_GLIBC)

flightrec_add_objects(flightrec-older "${native}/tracers/threads")
flightrec_add_shared(flightrec-older flightrec-threads)
flightrec_hide_library_in(flightrec-older-shared)
set_target_properties(flightrec-older-shared PROPERTIES LIBRARY_OUTPUT_DIRECTORY glibc-2.28)
install(TARGETS flightrec-older-shared DESTINATION lib/glibc-2.28)
