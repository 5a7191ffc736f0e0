// Puts an uncaught exception into the history. It needs C++11; docs/reference/adapters.md is the
// manual.
#ifndef FLIGHTREC_EXCEPTIONS_HPP
#define FLIGHTREC_EXCEPTIONS_HPP

#include <cstdlib>
#include <cxxabi.h>
#include <exception>
#include <string>
#include <typeinfo>

#include "flightrec.h"

namespace flightrec
{
namespace detail
{

struct termination {
    enum { records = 4, room = 2 * FLIGHTREC_LONGEST_TEXT };

    recorder_info *recorder;
    std::terminate_handler earlier;

    static termination &state()
    {
        static termination only;
        return only;
    }

    // It lasts as long as the exception does. Null for one that has no such text.
    static const char *current_text()
    {
#if defined(__cpp_exceptions) || defined(__EXCEPTIONS)
        try {
            throw;
        } catch (const std::exception &error) {
            return error.what();
        } catch (const std::string &text) {
            return text.c_str();
        } catch (const char *text) {
            return text;
        } catch (...) {
            return nullptr;
        }
#else
        return nullptr;
#endif
    }

    static void record_exception(const std::type_info &type)
    {
        // Without memory, as after bad_alloc, the name stays mangled.
        char *readable = abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr);
        const char *name = readable ? readable : type.name();
        if (const char *text = current_text())
            flightrec_logf(state().recorder, FLIGHTREC_LEVEL_CRITICAL, nullptr, 0,
                           "Uncaught exception %s: %s", name, text);
        else
            flightrec_logf(state().recorder, FLIGHTREC_LEVEL_CRITICAL, nullptr, 0,
                           "Uncaught exception %s", name);
        std::free(readable);
    }

    [[noreturn]] static void handle()
    {
        if (const std::type_info *type = abi::__cxa_current_exception_type())
            record_exception(*type);
        else
            flightrec_logf(state().recorder, FLIGHTREC_LEVEL_CRITICAL, nullptr, 0,
                           "std::terminate was called without an exception");
        if (state().earlier)
            state().earlier();
        std::abort();
    }

    termination()
        : recorder(flightrec_create("uncaught", records, "Why std::terminate was called",
                                    FLIGHTREC_SHARED)),
          earlier(std::set_terminate(handle))
    {
        flightrec_reserve_strings(recorder, room);
    }
};

} // namespace detail

// From now on std::terminate takes a record in the recorder `uncaught`, with the exception's type
// and what(), and then calls the handler that it had. A second call does nothing.
inline void record_uncaught_exceptions()
{
    detail::termination::state();
}

} // namespace flightrec

#endif
