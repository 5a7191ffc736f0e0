// What a record statement expands to. Programs include recorder.h, not this file.
// Names that end in an underscore are private, but compiled programs depend on them.
#ifndef RECORDER_STATEMENT_H
#define RECORDER_STATEMENT_H

#include <stddef.h>
#include <stdint.h>

enum flightrec_kind {
    FLIGHTREC_KIND_WORD, // unknown: only the conversion says how to read it
    FLIGHTREC_KIND_INT32,
    FLIGHTREC_KIND_UINT32,
    FLIGHTREC_KIND_INT64,
    FLIGHTREC_KIND_UINT64,
    FLIGHTREC_KIND_DOUBLE,
    FLIGHTREC_KIND_POINTER,
    FLIGHTREC_KIND_BLOB,
    FLIGHTREC_KIND_TEXT = 15 // a string with a length: the address of a flightrec_blob
};

// Above the twelve kinds. Statements that were compiled before these existed have none.
enum {
    FLIGHTREC_NO_TEXT_SHIFT_ = 48, // a bit for each argument that points to neither char nor void
    FLIGHTREC_TYPED_SHIFT_ = 60,   // those bits are there, and each blob has its `object_type`
    FLIGHTREC_LINKED_SHIFT_ = 61   // a word after the arguments pairs an end with its beginning
};

enum flightrec_level {
    FLIGHTREC_LEVEL_NONE, // what `record` gives
    FLIGHTREC_LEVEL_TRACE,
    FLIGHTREC_LEVEL_DEBUG,
    FLIGHTREC_LEVEL_INFO,
    FLIGHTREC_LEVEL_WARNING,
    FLIGHTREC_LEVEL_ERROR,
    FLIGHTREC_LEVEL_CRITICAL
};

// A site's flags.
enum {
    FLIGHTREC_SITE_FAST = 1,
    FLIGHTREC_SITE_NOTE = 2,
    FLIGHTREC_SITE_WHOLE = 4,       // strings are copied whatever their length, even for %+s
    FLIGHTREC_SITE_LITERAL = 8,     // a first >, < or = is text, not an indentation mark
    FLIGHTREC_SITE_LEVEL_SHIFT = 4, // three bits of enum flightrec_level
    FLIGHTREC_SITE_BRACES = 128     // two more texts follow `format`: see flightrec_format.hpp
};

// One for each statement. At its first use the library copies it into memory that cores keep.
struct flightrec_site {
    int32_t shortcut; // lets the library's fast path do without `entry`; 0 if it cannot
    uint16_t flags;
    uint16_t arg_count;
    uint64_t kinds; // four bits an argument, the first lowest
    const char *format;
    const char *file;
    const char *function;
    uintptr_t line;
    const void *entry;
};

struct flightrec_blob {
    const volatile void *data;
    size_t size;
    const char *type_name;   // as the statement spells it
    const char *object_type; // in C++, the signature of flightrec_object_type_
};

struct recorder_info;

#if defined(__has_attribute)
#if __has_attribute(noplt)
#define FLIGHTREC_ENTRY_ __attribute__((noplt))
#endif
#endif
#ifndef FLIGHTREC_ENTRY_
#define FLIGHTREC_ENTRY_
#endif
#ifdef __cplusplus
#define FLIGHTREC_INLINE_ inline __attribute__((always_inline, no_instrument_function))
#else // not static, which an inline function of the program's could not call
#define FLIGHTREC_INLINE_                                                                          \
    extern __inline__ __attribute__((gnu_inline, always_inline, no_instrument_function))
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define FLIGHTREC_DECLARE_ENTRIES_(name)                                                           \
    FLIGHTREC_ENTRY_ uintptr_t name##0(struct recorder_info *, struct flightrec_site *);           \
    FLIGHTREC_ENTRY_ uintptr_t name##1(struct recorder_info *, struct flightrec_site *, uint64_t); \
    FLIGHTREC_ENTRY_ uintptr_t name##2(struct recorder_info *, struct flightrec_site *, uint64_t,  \
                                       uint64_t);                                                  \
    FLIGHTREC_ENTRY_ uintptr_t name##3(struct recorder_info *, struct flightrec_site *, uint64_t,  \
                                       uint64_t, uint64_t);                                        \
    FLIGHTREC_ENTRY_ uintptr_t name##4(struct recorder_info *, struct flightrec_site *, uint64_t,  \
                                       uint64_t, uint64_t, uint64_t)
FLIGHTREC_DECLARE_ENTRIES_(flightrec_record_timed);
FLIGHTREC_DECLARE_ENTRIES_(flightrec_record_fast);
FLIGHTREC_ENTRY_ uintptr_t flightrec_record_words(struct recorder_info *info,
                                                  struct flightrec_site *site,
                                                  const uint64_t *words);
// The same, but it returns the record's order number, or 0 if it was dropped.
uint64_t flightrec_record_numbered(struct recorder_info *info, struct flightrec_site *site,
                                   const uint64_t *words);

#ifdef __cplusplus
}
#endif

FLIGHTREC_INLINE_ uint64_t flightrec_double_bits_(double value)
{
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

// The instruction after the call keeps it from becoming a jump, and has the statement's own line
// and variables. So a debugger can stop there, in the caller's frame.
#define FLIGHTREC_KEEP_FRAME_(call)                                                                \
    uintptr_t FLIGHTREC_OWN_(index) = call;                                                        \
    __asm__ volatile("nop");                                                                       \
    flightrec_index_

#define FLIGHTREC_LONG_(sign)                                                                      \
    (sizeof(long) > 4 ? FLIGHTREC_KIND_##sign##64 : FLIGHTREC_KIND_##sign##32)

#ifdef __cplusplus
// ---------------------------------------------------------------- arguments in C++
#include <cstddef>
#include <string>
#if __cplusplus >= 201103L
#include <type_traits>
#endif

// Clients add overloads of their own, which argument-dependent lookup finds.
#if __cplusplus >= 201103L
template <class T, class... None> // the pack lets the template for numbers, below, win over this
constexpr FLIGHTREC_INLINE_ uint64_t _recorder_arg(T value, None...)
#else
template <class T> FLIGHTREC_INLINE_ uint64_t _recorder_arg(T value)
#endif
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
    return (uintptr_t)value;
#pragma GCC diagnostic pop
}

template <unsigned Kind> struct flightrec_tag_ {
    char size[Kind + 1];
};
template <class T> struct flightrec_kind_of_ {
    typedef flightrec_tag_<FLIGHTREC_KIND_WORD> tag;
};

// A pointer's tag has 8 added unless a narrow string may lie behind it.
template <class T> struct flightrec_pointer_to_ {
    typedef flightrec_tag_<FLIGHTREC_KIND_POINTER + 8> tag;
};
template <class T> struct flightrec_pointer_to_<const volatile T> : flightrec_pointer_to_<T> {
};
template <class T, size_t N>
struct flightrec_pointer_to_<const volatile T[N]> : flightrec_pointer_to_<T> {
};
#define FLIGHTREC_TEXT_UNIT_(type)                                                                 \
    template <> struct flightrec_pointer_to_<type> {                                               \
        typedef flightrec_tag_<FLIGHTREC_KIND_POINTER> tag;                                        \
    };
FLIGHTREC_TEXT_UNIT_(void)
FLIGHTREC_TEXT_UNIT_(char)
FLIGHTREC_TEXT_UNIT_(signed char)
FLIGHTREC_TEXT_UNIT_(unsigned char)
#ifdef __cpp_char8_t
FLIGHTREC_TEXT_UNIT_(char8_t)
#endif
#ifdef __cpp_lib_byte
FLIGHTREC_TEXT_UNIT_(std::byte)
#endif
template <class T> struct flightrec_kind_of_<T *> : flightrec_pointer_to_<const volatile T> {
};
template <class T, size_t N> struct flightrec_kind_of_<T[N]> : flightrec_kind_of_<T *> {
};
template <class T> struct flightrec_kind_of_<volatile T> : flightrec_kind_of_<T> {
};
template <class T, size_t N> struct flightrec_kind_of_<volatile T[N]> : flightrec_kind_of_<T *> {
};

// The overload of flightrec_tag_of_ takes volatile bit-fields, to which no reference binds.
#define FLIGHTREC_TYPE_(type, parameter, kind, word)                                               \
    __extension__ template <> struct flightrec_kind_of_<type> {                                    \
        typedef flightrec_tag_<kind> tag;                                                          \
    };                                                                                             \
    __extension__ inline flightrec_tag_<kind> *flightrec_tag_of_(parameter)                        \
    {                                                                                              \
        return NULL;                                                                               \
    }                                                                                              \
    __extension__ inline __attribute__((always_inline, no_instrument_function)) uint64_t           \
    _recorder_arg(parameter value)                                                                 \
    {                                                                                              \
        return word;                                                                               \
    }
#define FLIGHTREC_INTEGER_(type, kind) FLIGHTREC_TYPE_(type, type, kind, uint64_t() + value)
#define FLIGHTREC_REAL_(type)                                                                      \
    FLIGHTREC_TYPE_(type, type, FLIGHTREC_KIND_DOUBLE,                                             \
                    flightrec_double_bits_(static_cast<double>(value)))
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wuseless-cast"
FLIGHTREC_INTEGER_(bool, FLIGHTREC_KIND_INT32)
FLIGHTREC_INTEGER_(char, FLIGHTREC_KIND_INT32)
FLIGHTREC_INTEGER_(signed char, FLIGHTREC_KIND_INT32)
FLIGHTREC_INTEGER_(unsigned char, FLIGHTREC_KIND_INT32)
FLIGHTREC_INTEGER_(short, FLIGHTREC_KIND_INT32)
FLIGHTREC_INTEGER_(unsigned short, FLIGHTREC_KIND_INT32)
FLIGHTREC_INTEGER_(int, FLIGHTREC_KIND_INT32)
FLIGHTREC_INTEGER_(unsigned, FLIGHTREC_KIND_UINT32)
FLIGHTREC_INTEGER_(unsigned long, FLIGHTREC_LONG_(UINT))
FLIGHTREC_INTEGER_(long long, FLIGHTREC_KIND_INT64)
FLIGHTREC_INTEGER_(unsigned long long, FLIGHTREC_KIND_UINT64)
FLIGHTREC_REAL_(float)
FLIGHTREC_REAL_(double)
FLIGHTREC_REAL_(long double)
FLIGHTREC_TYPE_(std::string, const std::string &, FLIGHTREC_KIND_POINTER,
                reinterpret_cast<uintptr_t>(value.c_str()))
FLIGHTREC_TYPE_(flightrec_blob, const flightrec_blob &, FLIGHTREC_KIND_BLOB,
                reinterpret_cast<uintptr_t>(&value))
// GCC's NULL is a long, which only a template takes without a warning.
template <> struct flightrec_kind_of_<long> {
    typedef flightrec_tag_<FLIGHTREC_LONG_(INT)> tag;
};
template <>
inline __attribute__((always_inline, no_instrument_function)) uint64_t _recorder_arg(long value)
{
    return uint64_t() + value;
}
#pragma GCC diagnostic pop

template <class T> inline typename flightrec_kind_of_<T>::tag *flightrec_tag_of_(const T &)
{
    return NULL;
}

// No template takes an array of variable length.
inline flightrec_tag_<FLIGHTREC_KIND_POINTER> *flightrec_tag_of_(const volatile void *)
{
    return NULL;
}
inline flightrec_tag_<FLIGHTREC_KIND_POINTER + 8> *flightrec_tag_of_(const volatile wchar_t *)
{
    return NULL;
}

#if __cplusplus >= 201103L
template <unsigned Kind> constexpr uint64_t flightrec_kind_in_(flightrec_tag_<Kind> *)
{
    return Kind;
}

// Enumerations, the rarer arithmetic types, and classes that convert to a number. Their kind is in
// the result's type, since a client's own overload may make anything of them, even a string.
template <unsigned Kind> struct flightrec_number_ {
    uint64_t word;
    FLIGHTREC_INLINE_ operator uint64_t() const
    {
        return word;
    }
};

// No kind for a class that converts to a whole word, which may be a string's address.
template <class N, bool IsClass, int Class = __builtin_classify_type(N())>
struct flightrec_as_number_ {
};
template <class N> struct flightrec_as_number_<N, false, 1> {
    static const bool has_sign = N(1) > N(-1), is_long = sizeof(N) > 4;
    static const unsigned kind = has_sign
                                     ? (is_long ? FLIGHTREC_KIND_INT64 : FLIGHTREC_KIND_INT32)
                                     : (is_long ? FLIGHTREC_KIND_UINT64 : FLIGHTREC_KIND_UINT32);
    template <class T> static FLIGHTREC_INLINE_ uint64_t word_of(T &value)
    {
        return static_cast<uint64_t>(static_cast<N>(value));
    }
};
template <class N> struct flightrec_as_number_<N, true, 1> : flightrec_as_number_<N, false, 1> {
};
template <> struct flightrec_as_number_<uintptr_t, true, 1> {
};
template <class N, bool IsClass> struct flightrec_as_number_<N, IsClass, 8> {
    static const unsigned kind = FLIGHTREC_KIND_DOUBLE;
    template <class T> static FLIGHTREC_INLINE_ uint64_t word_of(T &value)
    {
        return flightrec_double_bits_(static_cast<double>(static_cast<N>(value)));
    }
};

template <class T> using flightrec_promoted_ = decltype(+std::declval<T &>());
template <class T, bool IsEnum = std::is_enum<T>::value, class = void> struct flightrec_number_of_ {
};
template <class T>
struct flightrec_number_of_<
    T, false,
    typename std::enable_if<!std::is_class<flightrec_promoted_<T>>::value &&
                                !std::is_reference<flightrec_promoted_<T>>::value,
                            decltype(void(+std::declval<T &>() * 1))>::type>
    : flightrec_as_number_<flightrec_promoted_<T>, std::is_class<T>::value> {
};
// The condition fails where a client has specialised the template above.
template <class T>
struct flightrec_number_of_<T, true, typename std::enable_if<(::_recorder_arg<T>(T()) == 0)>::type>
    : flightrec_as_number_<decltype(+static_cast<typename std::underlying_type<T>::type>(0)),
                           false> {
};

template <class T>
FLIGHTREC_INLINE_ flightrec_number_<flightrec_number_of_<T>::kind> _recorder_arg(T value)
{
    return {flightrec_number_of_<T>::word_of(value)};
}

template <unsigned Kind>
inline flightrec_tag_<Kind> *flightrec_tag_of_word_(flightrec_number_<Kind>)
{
    return nullptr;
}
template <class T> inline flightrec_tag_<FLIGHTREC_KIND_WORD> *flightrec_tag_of_word_(T)
{
    return nullptr;
}

// The branch that is never taken gives the type. Unlike sizeof, it may contain a lambda.
#define FLIGHTREC_TAG_VALUE_(call) ::flightrec_kind_in_(true ? nullptr : call)
#define FLIGHTREC_KIND_(x)                                                                         \
    ((FLIGHTREC_TAG_VALUE_(::flightrec_tag_of_(x)) & 7) |                                          \
     FLIGHTREC_TAG_VALUE_(::flightrec_tag_of_word_(_recorder_arg(x))))
#define FLIGHTREC_NULL_ nullptr
#else
// C++98 keeps unnamed and local enumerations out of templates.
flightrec_tag_<FLIGHTREC_KIND_WORD> *flightrec_tag_of_(...);
#define FLIGHTREC_TAG_VALUE_(call) (uint64_t() + sizeof *call - 1)
#define FLIGHTREC_KIND_(x) (FLIGHTREC_TAG_VALUE_(::flightrec_tag_of_(x)) & 7)
#define FLIGHTREC_NULL_ NULL
#endif

#define FLIGHTREC_NO_TEXT_(x) (FLIGHTREC_TAG_VALUE_(::flightrec_tag_of_(x)) >> 3)
#define FLIGHTREC_WORD_(x) _recorder_arg(x)

inline __attribute__((no_instrument_function)) flightrec_blob
flightrec_blob_(const volatile void *data, size_t size, const char *type_name)
{
    flightrec_blob blob = {data, size, type_name, FLIGHTREC_NULL_};
    return blob;
}
#if __cplusplus >= 201103L
// What a statement spells may be a template's parameter, or mean another type in another scope.
template <class T> FLIGHTREC_INLINE_ const char *flightrec_object_type_()
{
    return __PRETTY_FUNCTION__;
}
template <class T>
inline __attribute__((no_instrument_function)) flightrec_blob
flightrec_blob_(const volatile T *data, size_t size, const char *type_name)
{
    return flightrec_blob{data, size, type_name, flightrec_object_type_<T>()};
}
#endif
#define FLIGHTREC_BLOB_(data, size, type_name) ::flightrec_blob_(data, size, type_name)

#else
// ---------------------------------------------------------------- arguments in C

FLIGHTREC_INLINE_ uint64_t flightrec_signed_bits_(int64_t value)
{
    return (uint64_t)value;
}
FLIGHTREC_INLINE_ uint64_t flightrec_unsigned_bits_(uint64_t value)
{
    return value;
}
FLIGHTREC_INLINE_ uint64_t flightrec_float_bits_(float value)
{
    return flightrec_double_bits_((double)value);
}
FLIGHTREC_INLINE_ uint64_t flightrec_long_double_bits_(long double value)
{
    return flightrec_double_bits_((double)value);
}
FLIGHTREC_INLINE_ uint64_t flightrec_pointer_bits_(const volatile void *value)
{
    return (uintptr_t)value;
}

// The conditional promotes small integers and bit-fields, and turns arrays into pointers.
#define FLIGHTREC_BY_TYPE_(x, i, u, l, ul, ll, ull, f, d, ld, blob, pointer, other)                \
    _Generic(1 ? (x) : 0,                                                                          \
        int: i,                                                                                    \
        unsigned: u,                                                                               \
        long: l,                                                                                   \
        unsigned long: ul,                                                                         \
        long long: ll,                                                                             \
        unsigned long long: ull,                                                                   \
        float: f,                                                                                  \
        double: d,                                                                                 \
        long double: ld,                                                                           \
        const struct flightrec_blob *: blob,                                                       \
        default: __builtin_choose_expr(                                                            \
                 __builtin_classify_type(x) == 5, pointer,                                         \
                 __builtin_choose_expr(__builtin_classify_type(x) >= 8, ld, other)))

#define FLIGHTREC_KIND_(x)                                                                         \
    (uint64_t)FLIGHTREC_BY_TYPE_(                                                                  \
        x, FLIGHTREC_KIND_INT32, FLIGHTREC_KIND_UINT32, FLIGHTREC_LONG_(INT),                      \
        FLIGHTREC_LONG_(UINT), FLIGHTREC_KIND_INT64, FLIGHTREC_KIND_UINT64, FLIGHTREC_KIND_DOUBLE, \
        FLIGHTREC_KIND_DOUBLE, FLIGHTREC_KIND_DOUBLE, FLIGHTREC_KIND_BLOB, FLIGHTREC_KIND_POINTER, \
        FLIGHTREC_KIND_INT64)
#define FLIGHTREC_WORD_(x)                                                                         \
    FLIGHTREC_BY_TYPE_(x, flightrec_signed_bits_, flightrec_unsigned_bits_,                        \
                       flightrec_signed_bits_, flightrec_unsigned_bits_, flightrec_signed_bits_,   \
                       flightrec_unsigned_bits_, flightrec_float_bits_, flightrec_double_bits_,    \
                       flightrec_long_double_bits_, flightrec_pointer_bits_,                       \
                       flightrec_pointer_bits_, flightrec_unsigned_bits_)(x)

// Only the bits of pointers are read. `&buffer` for `buffer` is a common slip, and harmless.
#define FLIGHTREC_TO_(type)                                                                        \
    type * : 0, const type * : 0, volatile type * : 0, const volatile type * : 0
#define FLIGHTREC_NO_TEXT_(x)                                                                      \
    (uint64_t)_Generic(1 ? (x) : 0,                                                                \
        FLIGHTREC_TO_(void),                                                                       \
        FLIGHTREC_TO_(char),                                                                       \
        FLIGHTREC_TO_(signed char),                                                                \
        FLIGHTREC_TO_(unsigned char),                                                              \
        char(*)[]: 0,                                                                              \
        const char(*)[]: 0,                                                                        \
        unsigned char(*)[]: 0,                                                                     \
        const unsigned char(*)[]: 0,                                                               \
        default: 1)

#define FLIGHTREC_NULL_ NULL
#define FLIGHTREC_BLOB_(data, size, type_name)                                                     \
    (&(const struct flightrec_blob){data, size, type_name, NULL})
#endif

// ---------------------------------------------------------------- misuse

// Each misuse gives one error. Where there is no static assertion, a type's name tells it.
#if defined(__cplusplus) && __cplusplus >= 201103L
#define FLIGHTREC_REQUIRE_(condition, rule, way) static_assert(condition, #rule ": use " #way)
#elif !defined(__cplusplus) && (__STDC_VERSION__ >= 201112L || !defined(__STRICT_ANSI__))
#define FLIGHTREC_REQUIRE_(condition, rule, way) _Static_assert(condition, #rule ": use " #way)
#else
#define FLIGHTREC_REQUIRE_(condition, rule, way)                                                   \
    typedef char FLIGHTREC_OWN_(rule##_so_use_##way)[(condition) ? 1 : -1] __attribute__((unused))
#endif

// Never called. It keeps what a misused statement names from counting as unused.
char flightrec_unused_(struct recorder_info *info, ...);

// No format at all is an empty one, and one in parentheses is no literal.
#define FLIGHTREC_FORMAT_(format) FLIGHTREC_OR_EMPTY_(FLIGHTREC_UNLESS_GROUP_(format))
#define FLIGHTREC_OR_EMPTY_(format) FLIGHTREC_SECOND_(FLIGHTREC_EMPTY_ format(), format, ~)
#define FLIGHTREC_EMPTY_() ~, ""

// FLIGHTREC_LITERAL_ makes "" of anything else, so that no second error follows.
#ifndef __cplusplus
#define FLIGHTREC_IS_LITERAL_(format)                                                              \
    __builtin_choose_expr(__builtin_types_compatible_p(__typeof__(format), char[]),                \
                          __builtin_constant_p(format), 0)
#define FLIGHTREC_LITERAL_(format) __builtin_choose_expr(FLIGHTREC_IS_LITERAL_(format), format, "")
#else
template <size_t N> flightrec_tag_<1> *flightrec_is_array_(const char (&)[N]);
flightrec_tag_<0> *flightrec_is_array_(...);
#define FLIGHTREC_IS_LITERAL_(format)                                                              \
    (sizeof *::flightrec_is_array_(format) > 1 && __builtin_constant_p(format))
#if __cplusplus >= 201103L
template <size_t N>
constexpr FLIGHTREC_INLINE_ const char *flightrec_literal_(const char (&text)[N])
{
    return text;
}
template <class T> constexpr FLIGHTREC_INLINE_ const char *flightrec_literal_(const T &)
{
    return "";
}
#define FLIGHTREC_LITERAL_(format) ::flightrec_literal_(format)
#else // a call there would make the site's initialisation dynamic
#define FLIGHTREC_LITERAL_(format) format
#endif
#endif

// ---------------------------------------------------------------- the statement

#define FLIGHTREC_PACK_1(of, bits, a) of(a)
#define FLIGHTREC_PACK_2(of, bits, a, ...) (of(a) | FLIGHTREC_PACK_1(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_3(of, bits, a, ...) (of(a) | FLIGHTREC_PACK_2(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_4(of, bits, a, ...) (of(a) | FLIGHTREC_PACK_3(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_5(of, bits, a, ...) (of(a) | FLIGHTREC_PACK_4(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_6(of, bits, a, ...) (of(a) | FLIGHTREC_PACK_5(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_7(of, bits, a, ...) (of(a) | FLIGHTREC_PACK_6(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_8(of, bits, a, ...) (of(a) | FLIGHTREC_PACK_7(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_9(of, bits, a, ...) (of(a) | FLIGHTREC_PACK_8(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_10(of, bits, a, ...)                                                        \
    (of(a) | FLIGHTREC_PACK_9(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_11(of, bits, a, ...)                                                        \
    (of(a) | FLIGHTREC_PACK_10(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_PACK_12(of, bits, a, ...)                                                        \
    (of(a) | FLIGHTREC_PACK_11(of, bits, __VA_ARGS__) << bits)
#define FLIGHTREC_KINDS_(count, ...)                                                               \
    (FLIGHTREC_PACK_##count(FLIGHTREC_KIND_, 4, __VA_ARGS__) |                                     \
     (FLIGHTREC_PACK_##count(FLIGHTREC_NO_TEXT_, 1, __VA_ARGS__) |                                 \
      1U << (FLIGHTREC_TYPED_SHIFT_ - FLIGHTREC_NO_TEXT_SHIFT_))                                   \
         << FLIGHTREC_NO_TEXT_SHIFT_)

#define FLIGHTREC_WORDS_1(n, a) flightrec_words_[n - 1] = FLIGHTREC_WORD_(a)
#define FLIGHTREC_WORDS_2(n, a, ...) FLIGHTREC_WORDS_1(n - 1, a), FLIGHTREC_WORDS_1(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_3(n, a, ...) FLIGHTREC_WORDS_1(n - 2, a), FLIGHTREC_WORDS_2(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_4(n, a, ...) FLIGHTREC_WORDS_1(n - 3, a), FLIGHTREC_WORDS_3(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_5(n, a, ...) FLIGHTREC_WORDS_1(n - 4, a), FLIGHTREC_WORDS_4(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_6(n, a, ...) FLIGHTREC_WORDS_1(n - 5, a), FLIGHTREC_WORDS_5(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_7(n, a, ...) FLIGHTREC_WORDS_1(n - 6, a), FLIGHTREC_WORDS_6(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_8(n, a, ...) FLIGHTREC_WORDS_1(n - 7, a), FLIGHTREC_WORDS_7(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_9(n, a, ...) FLIGHTREC_WORDS_1(n - 8, a), FLIGHTREC_WORDS_8(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_10(n, a, ...) FLIGHTREC_WORDS_1(n - 9, a), FLIGHTREC_WORDS_9(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_11(n, a, ...)                                                              \
    FLIGHTREC_WORDS_1(n - 10, a), FLIGHTREC_WORDS_10(n, __VA_ARGS__)
#define FLIGHTREC_WORDS_12(n, a, ...)                                                              \
    FLIGHTREC_WORDS_1(n - 11, a), FLIGHTREC_WORDS_11(n, __VA_ARGS__)

#define FLIGHTREC_SPREAD_1 flightrec_words_[0]
#define FLIGHTREC_SPREAD_2 FLIGHTREC_SPREAD_1, flightrec_words_[1]
#define FLIGHTREC_SPREAD_3 FLIGHTREC_SPREAD_2, flightrec_words_[2]
#define FLIGHTREC_SPREAD_4 FLIGHTREC_SPREAD_3, flightrec_words_[3]

#define FLIGHTREC_PICK_(f, a, b, c, d, e, g, h, i, j, k, l, m, picked, ...) picked
#define FLIGHTREC_COUNT_(...)                                                                      \
    FLIGHTREC_PICK_(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
// With too many arguments, one of those is picked, and expands to no pair.
#define FLIGHTREC_SHAPE_(...)                                                                      \
    FLIGHTREC_SHAPE_OR_MISUSE_(FLIGHTREC_PICK_(                                                    \
        __VA_ARGS__, FLIGHTREC_IS_LONG_, FLIGHTREC_IS_LONG_, FLIGHTREC_IS_LONG_,                   \
        FLIGHTREC_IS_LONG_, FLIGHTREC_IS_LONG_, FLIGHTREC_IS_LONG_, FLIGHTREC_IS_LONG_,            \
        FLIGHTREC_IS_LONG_, FLIGHTREC_IS_SHORT_, FLIGHTREC_IS_SHORT_, FLIGHTREC_IS_SHORT_,         \
        FLIGHTREC_IS_SHORT_, FLIGHTREC_IS_BARE_, ~))
#define FLIGHTREC_SHAPE_OR_MISUSE_(picked) FLIGHTREC_SECOND_(picked(), FLIGHTREC_OVERLONG_CALL_, ~)
#define FLIGHTREC_IS_BARE_() ~, FLIGHTREC_BARE_CALL_
#define FLIGHTREC_IS_SHORT_() ~, FLIGHTREC_SHORT_CALL_
#define FLIGHTREC_IS_LONG_() ~, FLIGHTREC_LONG_CALL_

#define FLIGHTREC_SITE_(flags, count, kinds, format)                                               \
    FLIGHTREC_SITE_WITH_(flags, count, kinds, FLIGHTREC_FORMAT_(format))
#define FLIGHTREC_SITE_WITH_(flags, count, kinds, format)                                          \
    FLIGHTREC_REQUIRE_(FLIGHTREC_IS_LITERAL_(format), record_needs_a_literal_format,               \
                       flightrec_logf);                                                            \
    FLIGHTREC_STATIC_SITE_ = {                                                                     \
        0,        flags,    count,    kinds,          FLIGHTREC_LITERAL_(format),                  \
        __FILE__, __func__, __LINE__, FLIGHTREC_NULL_}

#define FLIGHTREC_OVERLONG_CALL_(entry, flags, info, count, ...)                                   \
    FLIGHTREC_REQUIRE_(0, record_takes_at_most_12_arguments, flightrec_logf);                      \
    sizeof flightrec_unused_(info, __VA_ARGS__)
#define FLIGHTREC_BARE_CALL_(entry, flags, info, count, format)                                    \
    FLIGHTREC_SITE_(flags, 0, 0, format);                                                          \
    FLIGHTREC_KEEP_FRAME_(entry##0(info, &flightrec_site_))
#define FLIGHTREC_SHORT_CALL_(entry, flags, info, count, format, ...)                              \
    FLIGHTREC_CALL_WITH_(entry##count(info, &flightrec_site_, FLIGHTREC_SPREAD_##count), flags,    \
                         count, format, __VA_ARGS__)
#define FLIGHTREC_LONG_CALL_(entry, flags, info, count, format, ...)                               \
    FLIGHTREC_CALL_WITH_(flightrec_record_words(info, &flightrec_site_, flightrec_words_), flags,  \
                         count, format, __VA_ARGS__)

// One expression, so that temporary strings last until the call returns. The two empty statements
// have GDB show the call at the user's line, not in one of the conversions above.
#define FLIGHTREC_CALL_WITH_(call, flags, count, format, ...)                                      \
    FLIGHTREC_SITE_(flags, count, FLIGHTREC_KINDS_(count, __VA_ARGS__), format);                   \
    uint64_t FLIGHTREC_OWN_(words)[count];                                                         \
    FLIGHTREC_KEEP_FRAME_((FLIGHTREC_WORDS_##count(count, __VA_ARGS__), ({                         \
                               (void)0;                                                            \
                               (void)0;                                                            \
                           }),                                                                     \
                           call))

#define FLIGHTREC_APPLY_(macro, ...) macro(__VA_ARGS__)
#define FLIGHTREC_CALL_(entry, flags, info, ...)                                                   \
    __extension__({                                                                                \
        FLIGHTREC_APPLY_(FLIGHTREC_SHAPE_(__VA_ARGS__), entry, flags, info,                        \
                         FLIGHTREC_COUNT_(__VA_ARGS__), __VA_ARGS__);                              \
    })

// Another thread or a debugger may change the value at any time, so each statement reads it anew.
#define FLIGHTREC_ENABLED_(info) (__atomic_load_n(&(info)->trace, __ATOMIC_RELAXED) != -1)
// `info` stands here once, so that an unknown recorder is one error.
#define FLIGHTREC_IF_ENABLED_(entry, flags, info, ...)                                             \
    __extension__({                                                                                \
        struct recorder_info *const FLIGHTREC_OWN_(recorder) = info;                               \
        __builtin_expect(FLIGHTREC_ENABLED_(flightrec_recorder_), 1)                               \
            ? FLIGHTREC_CALL_(entry, flags, flightrec_recorder_, __VA_ARGS__)                      \
            : __UINTPTR_MAX__;                                                                     \
    })

#define FLIGHTREC_STATEMENT_(flags, info, ...)                                                     \
    FLIGHTREC_IF_ENABLED_(flightrec_record_timed, flags, info, __VA_ARGS__)
#define FLIGHTREC_FAST_STATEMENT_(info, ...)                                                       \
    FLIGHTREC_IF_ENABLED_(flightrec_record_fast, FLIGHTREC_SITE_FAST, info, __VA_ARGS__)

#endif
