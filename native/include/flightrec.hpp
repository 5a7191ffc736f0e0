// Statements with levels and {} formats, for C++17 and later. docs/reference/cpp-interface.md is
// the manual. No macro here is in lower case: include flightrec.h as well for `record`.
#ifndef FLIGHTREC_HPP
#define FLIGHTREC_HPP

#if !defined(__cplusplus) || __cplusplus < 201703L
#error "flightrec.hpp needs C++17 or later: compile with -std=c++17, or include flightrec.h"
#endif

#include "flightrec_format.hpp"

// FLIGHTREC_INFO(net, "sent {} bytes to {}", size, peer);
#define FLIGHTREC_TRACE(name, ...)                                                                 \
    FLIGHTREC_BRACES_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name), FLIGHTREC_LEVEL_TRACE,   \
                      __VA_ARGS__)
#define FLIGHTREC_DEBUG(name, ...)                                                                 \
    FLIGHTREC_BRACES_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name), FLIGHTREC_LEVEL_DEBUG,   \
                      __VA_ARGS__)
#define FLIGHTREC_INFO(name, ...)                                                                  \
    FLIGHTREC_BRACES_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name), FLIGHTREC_LEVEL_INFO,    \
                      __VA_ARGS__)
#define FLIGHTREC_WARNING(name, ...)                                                               \
    FLIGHTREC_BRACES_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name), FLIGHTREC_LEVEL_WARNING, \
                      __VA_ARGS__)
#define FLIGHTREC_ERROR(name, ...)                                                                 \
    FLIGHTREC_BRACES_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name), FLIGHTREC_LEVEL_ERROR,   \
                      __VA_ARGS__)
#define FLIGHTREC_CRITICAL(name, ...)                                                              \
    FLIGHTREC_BRACES_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name),                          \
                      FLIGHTREC_LEVEL_CRITICAL, __VA_ARGS__)

// The same for a `recorder_info *`, and a level that is a constant. Null records nothing.
#define FLIGHTREC_LOG(recorder, level, ...)                                                        \
    __extension__({                                                                                \
        ::recorder_info *flightrec_info_ = (recorder);                                             \
        if (flightrec_info_)                                                                       \
            FLIGHTREC_BRACES_(flightrec_info_, level, __VA_ARGS__);                                \
    })

// ---------------------------------------------------------------- what a statement expands to

#define FLIGHTREC_FORMAT_OF_(format, ...) format

// The branch that is never taken gives the types: unlike decltype, it may contain a lambda.
#define FLIGHTREC_BRACES_(info, level, ...)                                                        \
    __extension__({                                                                                \
        ::recorder_info *const flightrec_recorder_ = info;                                         \
        if (__builtin_expect(FLIGHTREC_ENABLED_(flightrec_recorder_), 1)) {                        \
            constexpr ::std::string_view flightrec_format_must_be_a_constant_ =                    \
                FLIGHTREC_FORMAT_OF_(__VA_ARGS__, ~);                                              \
            constexpr auto *flightrec_types_ =                                                     \
                true ? nullptr : ::flightrec::detail::types_of(__VA_ARGS__);                       \
            using flightrec_pack_ = ::std::remove_pointer_t<decltype(flightrec_types_)>;           \
            FLIGHTREC_BRACES_SITE_(flightrec_format_must_be_a_constant_, level);                   \
            FLIGHTREC_BRACES_CALL_(flightrec_recorder_, __VA_ARGS__);                              \
        }                                                                                          \
    })

// The format is read twice: for the size of the site's texts, and then to write them. Little
// is static, since Clang has debuggers list statics among the variables of the whole function.
#define FLIGHTREC_BRACES_SITE_(format, level)                                                      \
    constexpr auto flightrec_draft_ =                                                              \
        ::flightrec::detail::translate<1>(format, flightrec_pack_::list);                          \
    static constexpr auto flightrec_texts_ =                                                       \
        ::flightrec::detail::translate<flightrec_draft_.size>(format, flightrec_pack_::list);      \
    ::flightrec::detail::check_format(::flightrec::detail::found<flightrec_draft_.problem>());     \
    static ::flightrec_site flightrec_site_ = {                                                    \
        0,                                                                                         \
        ::flightrec::detail::site_flags<level, flightrec_draft_.problem>,                          \
        flightrec_pack_::count,                                                                    \
        flightrec_pack_::kinds,                                                                    \
        flightrec_texts_.bytes,                                                                    \
        __FILE__,                                                                                  \
        __func__,                                                                                  \
        __LINE__,                                                                                  \
        nullptr}

// As FLIGHTREC_CALL_WITH_ and FLIGHTREC_KEEP_FRAME_, and for their reasons. So the call stands
// here, not in a template.
#define FLIGHTREC_BRACES_CALL_(info, ...)                                                          \
    uint64_t flightrec_words_[flightrec_pack_::count > 4 ? flightrec_pack_::count : 4];            \
    flightrec_pack_(__VA_ARGS__).store(flightrec_words_), ({                                       \
        (void)0;                                                                                   \
        (void)0;                                                                                   \
    }),                                                                                            \
        flightrec_pack_::count == 0   ? ::flightrec_record_timed0(info, &flightrec_site_)          \
        : flightrec_pack_::count == 1 ? FLIGHTREC_BRACES_SHORT_(info, 1)                           \
        : flightrec_pack_::count == 2 ? FLIGHTREC_BRACES_SHORT_(info, 2)                           \
        : flightrec_pack_::count == 3 ? FLIGHTREC_BRACES_SHORT_(info, 3)                           \
        : flightrec_pack_::count == 4                                                              \
            ? FLIGHTREC_BRACES_SHORT_(info, 4)                                                     \
            : ::flightrec_record_words(info, &flightrec_site_, flightrec_words_);                  \
    __asm__ volatile("nop")
#define FLIGHTREC_BRACES_SHORT_(info, count)                                                       \
    ::flightrec_record_timed##count(info, &flightrec_site_, FLIGHTREC_SPREAD_##count)

#endif
