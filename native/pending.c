#include "events.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#if !__has_include("printf_plan.c")
void frec_plan_site(struct frec_site *site)
{
}
#endif
#if !__has_include("trace.c")
void frec_print_trace(const struct frec_call *call)
{
}
#endif
#if !__has_include("dump.c")
void frec_dump_forked(void)
{
}
#endif
#if !__has_include("channel_export.c")
void frec_export_record(const struct frec_call *call)
{
}
#endif
#if !__has_include("spec.c")
void frec_spec_new_name(const char *name, intptr_t *value, struct frec_recorder *r, uint32_t flags)
{
}
void frec_spec_start(struct frec_startup *request)
{
}
#endif
#if !__has_include("mailbox.c")
void frec_apply_mailbox(void)
{
}
#endif
#if !__has_include("signals.c")
void frec_signals_visit_thread(struct frec_thread *thread)
{
}
#endif
#if !__has_include("stop.c")
void frec_stop_hook(void)
{
}
bool frec_stop_admits(uint64_t order)
{
    return true;
}
void frec_stop_after(const struct frec_call *call)
{
}
#endif
#if !__has_include("extras.c")
size_t frec_collect_extras(const struct frec_call *call, struct frec_extras *block)
{
    return 0;
}
#endif
