// From the arguments of a {} statement to the words of a record. Part of flightrec.hpp.
#ifndef FLIGHTREC_ARGUMENTS_HPP
#define FLIGHTREC_ARGUMENTS_HPP

#include <chrono>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#define FLIGHTREC_NO_LOWER_CASE_
#include "flightrec.h"
#undef FLIGHTREC_NO_LOWER_CASE_

namespace flightrec::detail
{

// The letters are stored with each site, and readers go by them.
enum class type : char {
    unknown = 0,
    integer = 'i',
    natural = 'u',
    boolean = 'b',
    character = 'c',
    single = 'f',
    real = 'd',
    pointer = 'p',
    string = 's',
    blob = 'x',
};

struct described {
    type what = type::unknown;
    flightrec_kind kind = FLIGHTREC_KIND_WORD;
    intmax_t numerator = 0, denominator = 0; // the period of a duration, in seconds
};

constexpr unsigned most_arguments = 12;

struct argument_list {
    described each[most_arguments];
    unsigned count;
};

// ---------------------------------------------------------------- the types that work as they are

template <class T, class... Others> constexpr bool is_among = (std::is_same_v<T, Others> || ...);

template <class T> inline constexpr bool is_string = false;
template <class Traits, class Allocator>
inline constexpr bool is_string<std::basic_string<char, Traits, Allocator>> = true;

template <class T> inline constexpr bool is_duration = false;
template <class Count, class Period>
inline constexpr bool is_duration<std::chrono::duration<Count, Period>> = true;

template <class T>
constexpr bool is_wide = is_among<std::remove_cv_t<T>, wchar_t, char16_t, char32_t>;

template <class T> constexpr described describe_integer()
{
    if (sizeof(T) > 8)
        return {};
    if (std::is_signed_v<T>)
        return {type::integer, sizeof(T) > 4 ? FLIGHTREC_KIND_INT64 : FLIGHTREC_KIND_INT32};
    return {type::natural, sizeof(T) > 4 ? FLIGHTREC_KIND_UINT64 : FLIGHTREC_KIND_UINT32};
}

template <class Given> constexpr described describe()
{
    using T = std::decay_t<Given>;
    if constexpr (is_among<T, bool, char>) {
        return {std::is_same_v<T, bool> ? type::boolean : type::character, FLIGHTREC_KIND_INT32};
    } else if constexpr (is_wide<std::remove_pointer_t<T>>) {
        return {}; // as in std::format: a number or an address would hide the text
    } else if constexpr (std::is_integral_v<T>) {
        return describe_integer<T>();
    } else if constexpr (std::is_enum_v<T>) {
        return describe_integer<std::underlying_type_t<T>>();
    } else if constexpr (std::is_floating_point_v<T>) {
        return {sizeof(T) > sizeof(float) ? type::real : type::single, FLIGHTREC_KIND_DOUBLE};
    } else if constexpr (is_among<T, char *, const char *> || is_string<T>) {
        return {type::string, FLIGHTREC_KIND_POINTER};
    } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
        return {type::pointer, FLIGHTREC_KIND_POINTER};
    } else if constexpr (std::is_same_v<T, flightrec_blob>) {
        return {type::blob, FLIGHTREC_KIND_BLOB};
    } else if constexpr (is_duration<T>) {
        described count = describe<typename T::rep>();
        return {count.what, count.kind, T::period::num, T::period::den};
    } else if constexpr (std::is_convertible_v<const T &, std::string_view>) {
        return {type::string, FLIGHTREC_KIND_TEXT};
    } else {
        return {};
    }
}

template <class T> FLIGHTREC_INLINE_ uint64_t word_of(const T &value)
{
    if constexpr (is_duration<T>)
        return detail::word_of(value.count());
    else if constexpr (is_string<T>)
        return reinterpret_cast<uintptr_t>(value.c_str());
    else if constexpr (std::is_same_v<T, flightrec_blob> || std::is_array_v<T> ||
                       std::is_function_v<T>)
        return reinterpret_cast<uintptr_t>(&value);
    else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>)
        return reinterpret_cast<uintptr_t>(value);
    else if constexpr (std::is_floating_point_v<T>)
        return flightrec_double_bits_(static_cast<double>(value));
    else if constexpr (describe<T>().what != type::unknown)
        return static_cast<uint64_t>(value);
    else
        return 0;
}

// ---------------------------------------------------------------- one argument

void format_as(); // so that only the argument's own namespaces are searched

template <class T> using formatted_as = decltype(format_as(std::declval<const T &>()));

template <class T, class = void> inline constexpr bool has_format_as = false;
template <class T>
inline constexpr bool has_format_as<T, std::void_t<formatted_as<T>>> =
    std::is_class_v<T> || std::is_union_v<T> || std::is_enum_v<T>;

enum class passed : char { as_it_is, as_view, converted };

template <class T>
constexpr passed passing = has_format_as<T>                                  ? passed::converted
                           : describe<const T>().kind == FLIGHTREC_KIND_TEXT ? passed::as_view
                                                                             : passed::as_it_is;

// Holds what an argument's word points to until the record has been taken.
template <class T, passed = passing<T>> struct argument {
    static constexpr described about = describe<const T>();
    uint64_t word;

    FLIGHTREC_INLINE_ explicit argument(const T &value) : word(detail::word_of(value))
    {
        static_assert(
            about.what != type::unknown,
            "flightrec cannot record this type: beside it, declare a function "
            "format_as(const T &) that returns a number, a string or FLIGHTREC_VALUE(T, ...)");
    }
};

// A view has no terminator, so the library is told its length.
template <class T> struct argument<T, passed::as_view> {
    static constexpr described about = describe<const T>();
    flightrec_blob text;
    uint64_t word = reinterpret_cast<uintptr_t>(&text);

    FLIGHTREC_INLINE_ explicit argument(const T &value)
    {
        std::string_view view = value;
        text.data = view.data() ? view.data() : "";
        text.size = view.size();
    }
};

template <class T> struct argument<T, passed::converted> {
    using result = std::remove_cv_t<std::remove_reference_t<formatted_as<T>>>;
    static constexpr described about = argument<result>::about;
    formatted_as<T> converted;
    argument<result> inner;
    uint64_t word = inner.word;

    FLIGHTREC_INLINE_ explicit argument(const T &value)
        : converted(format_as(value)), inner(converted)
    {
    }
};

// ---------------------------------------------------------------- all of a statement's arguments

template <size_t Place, class T> struct argument_at {
    argument<T> held;

    FLIGHTREC_INLINE_ explicit argument_at(const T &value) : held(value)
    {
    }
};

template <class... T> constexpr argument_list list_of()
{
    if constexpr (sizeof...(T) <= most_arguments)
        return {{argument<T>::about...}, sizeof...(T)};
    else
        return {};
}

constexpr uint64_t kinds_of(const argument_list &list)
{
    uint64_t kinds = uint64_t{1} << FLIGHTREC_TYPED_SHIFT_;
    for (unsigned i = 0; i < list.count; i++)
        kinds |= static_cast<uint64_t>(list.each[i].kind) << 4 * i;
    return kinds;
}

// Stands for the format, which comes first among a macro's arguments, and costs nothing to pass.
struct any_format {
    template <class T> FLIGHTREC_INLINE_ any_format(const T &)
    {
    }
};

template <class Places, class... T> struct pack;
template <size_t... Place, class... T>
struct pack<std::index_sequence<Place...>, T...> : argument_at<Place, T>... {
    static constexpr unsigned count = sizeof...(T);
    static constexpr argument_list list = list_of<T...>();
    static constexpr uint64_t kinds = kinds_of(list);

    FLIGHTREC_INLINE_ explicit pack(any_format, const T &...values)
        : argument_at<Place, T>(values)...
    {
        static_assert(sizeof...(T) <= most_arguments,
                      "a flightrec statement takes at most 12 arguments: split it in two");
    }

    FLIGHTREC_INLINE_ void store([[maybe_unused]] uint64_t *words) const
    {
        ((words[Place] = argument_at<Place, T>::held.word), ...);
    }
};

template <class... T>
inline pack<std::index_sequence_for<T...>, T...> *types_of(any_format, const T &...)
{
    return nullptr;
}

} // namespace flightrec::detail

#endif
