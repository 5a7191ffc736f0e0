// Checks a {} format while compiling, and writes the texts of its site. Part of flightrec.hpp.
//
// There are three, each with its terminator: a printf format that shows the {} format and then the
// values, the {} format, and the types of the arguments. The first tells the library what to copy.
// It is shown where the format does not fit, and by a library without {} formats.
#ifndef FLIGHTREC_FORMAT_HPP
#define FLIGHTREC_FORMAT_HPP

#include "flightrec_arguments.hpp"

namespace flightrec::detail
{

// ---------------------------------------------------------------- formats that do not fit

enum class misfit : char {
    none,
    brace,
    syntax,
    time,
    missing,
    numbering,
    amount,
    letter,
    flags,
    precision
};

template <misfit Problem> struct found {
};

FLIGHTREC_INLINE_ void check_format(found<misfit::none>)
{
}

// Before C++20, {fmt} and spdlog let such formats through, so code that moves here may have some.
#if __cplusplus >= 202002L
#define FLIGHTREC_MISFIT_(problem, message)                                                        \
    template <bool Fits = false> void check_format(found<misfit::problem>)                         \
    {                                                                                              \
        static_assert(Fits, message);                                                              \
    }
#else
#define FLIGHTREC_MISFIT_(problem, message)                                                        \
    [[deprecated(message)]] inline void check_format(found<misfit::problem>)                       \
    {                                                                                              \
    }
#endif
FLIGHTREC_MISFIT_(brace, "the format has an unmatched brace: write {{ or }} for the brace itself")
FLIGHTREC_MISFIT_(syntax, "the format has a field that is not of the form "
                          "{[position][:[[fill]align][sign][#][0][width][.precision][type]]}")
FLIGHTREC_MISFIT_(time,
                  "the format has a % conversion: a duration takes only a width and precision")
FLIGHTREC_MISFIT_(missing, "the format names an argument that the statement does not have")
FLIGHTREC_MISFIT_(numbering, "the format mixes {} with {0}: number all of its fields, or none")
FLIGHTREC_MISFIT_(amount, "the format takes a width or precision from what is no integer")
FLIGHTREC_MISFIT_(letter, "the format has a type letter that does not fit its argument")
FLIGHTREC_MISFIT_(flags, "the format has a sign, # or 0 for what is not shown as a number")
FLIGHTREC_MISFIT_(precision, "the format has a precision for what is neither real nor a string")
#undef FLIGHTREC_MISFIT_

template <flightrec_level Level, misfit Problem>
constexpr uint16_t site_flags = Level << FLIGHTREC_SITE_LEVEL_SHIFT | FLIGHTREC_SITE_LITERAL |
                                (Problem == misfit::none ? FLIGHTREC_SITE_BRACES : 0);

// ---------------------------------------------------------------- reading a field

constexpr bool is_one_of(char letter, const char *letters)
{
    while (*letters && *letters != letter)
        letters++;
    return *letters;
}

constexpr int absent = -1;

struct field {
    int argument = absent;
    char sign = 0, letter = 0;
    bool alternate = false, zeros = false, has_precision = false;
};

struct format_reader {
    std::string_view format;
    const argument_list &list;
    size_t at = 0;
    int next_argument = 0; // or absent, once a field has had a number
    misfit problem = misfit::none;

    constexpr char peek(size_t ahead = 0) const
    {
        return at + ahead < format.size() ? format[at + ahead] : '\0';
    }

    constexpr char accept(const char *choices)
    {
        return is_one_of(peek(), choices) ? format[at++] : '\0';
    }

    constexpr void require(bool holds, misfit otherwise)
    {
        if (!holds && problem == misfit::none)
            problem = otherwise;
    }

    constexpr int number()
    {
        int value = absent;
        while (char digit = accept("0123456789")) {
            require(value < 100000000, misfit::syntax);
            value = (value == absent ? 0 : value % 100000000 * 10) + (digit - '0');
        }
        return value;
    }

    constexpr int argument()
    {
        int position = number();
        require(position == absent ? next_argument != absent : next_argument <= 0,
                misfit::numbering);
        int chosen = position == absent ? next_argument : position;
        next_argument = position == absent ? next_argument + 1 : absent;
        require(chosen < static_cast<int>(list.count), misfit::missing);
        return problem == misfit::none ? chosen : 0;
    }

    // A width or precision: a number or an argument in braces. False if there is none.
    constexpr bool amount()
    {
        if (!accept("{"))
            return number() != absent;
        const described &about = list.each[argument()];
        require((about.what == type::integer || about.what == type::natural) && !about.numerator,
                misfit::amount);
        require(accept("}"), misfit::syntax);
        return true;
    }

    constexpr void alignment()
    {
        size_t fill_size = 1;
        while (fill_size < 4 && (peek() & 0xC0) == 0xC0 && (peek(fill_size) & 0xC0) == 0x80)
            fill_size++;
        if (peek() && !is_one_of(peek(), "{}") && is_one_of(peek(fill_size), "<^>"))
            at += fill_size;
        accept("<^>");
    }

    constexpr void layout(field &read)
    {
        alignment();
        read.sign = accept("+- ");
        read.alternate = accept("#");
        read.zeros = accept("0");
        amount();
        read.has_precision = accept(".");
        require(!read.has_precision || amount(), misfit::syntax);
        accept("L");
        read.letter = accept("aAbBcdeEfFgGopPsxX?");
    }

    constexpr void check(const field &read)
    {
        const described &about = list.each[read.argument];
        char what = static_cast<char>(about.what);
        const char *letters = about.numerator         ? ""
                              : is_one_of(what, "iu") ? "bBcdoxX"
                              : what == 'b'           ? "bBdosxX"
                              : what == 'c'           ? "bBcdoxX?"
                              : is_one_of(what, "fd") ? "aAeEfFgG"
                              : what == 'p'           ? "pP"
                              : what == 'x'           ? "s"
                                                      : "s?";
        bool is_number = read.letter ? !is_one_of(read.letter, "cpPs?")
                                     : is_one_of(what, "iufd") && !about.numerator;
        require(!read.letter || is_one_of(read.letter, letters), misfit::letter);
        require(is_number || !(read.sign || read.alternate || (read.zeros && what != 'p')),
                misfit::flags);
        require(is_one_of(what, "fds") || !read.has_precision, misfit::precision);
    }

    // After the { of a field.
    constexpr void replacement()
    {
        field read;
        require(peek(), misfit::brace);
        require(is_one_of(peek(), "0123456789:}"), misfit::syntax);
        read.argument = argument();
        if (accept(":"))
            layout(read);
        require(peek() != '%' || !list.each[read.argument].numerator, misfit::time);
        require(accept("}"), misfit::syntax);
        if (list.each[read.argument].what != type::unknown) // which has had its own error
            check(read);
    }

    constexpr misfit first_misfit()
    {
        for (char byte = 0; problem == misfit::none && (byte = peek());) {
            at++;
            if (byte != '{' && byte != '}')
                continue;
            if (peek() == byte) {
                at++;
            } else {
                require(byte == '{', misfit::brace);
                replacement();
            }
        }
        return problem;
    }
};

// ---------------------------------------------------------------- writing the texts

struct named_period {
    intmax_t numerator, denominator;
    const char *unit;
};

// clang-format off
inline constexpr named_period named_periods[] = {
    {1, std::nano::den, "ns"}, {1, std::micro::den, "\xC2\xB5s"}, {1, std::milli::den, "ms"},
    {1, 1, "s"}, {60, 1, "min"}, {3600, 1, "h"}, {86400, 1, "d"},
    {1, std::atto::den, "as"}, {1, std::femto::den, "fs"}, {1, std::pico::den, "ps"},
    {1, 100, "cs"}, {1, 10, "ds"}, {10, 1, "das"}, {100, 1, "hs"}, {std::kilo::num, 1, "ks"},
    {std::mega::num, 1, "Ms"}, {std::giga::num, 1, "Gs"}, {std::tera::num, 1, "Ts"},
    {std::peta::num, 1, "Ps"}, {std::exa::num, 1, "Es"}};
// clang-format on

// What does not fit in `Room` is only counted.
template <size_t Room> struct site_texts {
    char bytes[Room] = {};
    size_t size = 0;
    misfit problem = misfit::none;

    constexpr void add(char byte)
    {
        if (size < Room)
            bytes[size] = byte;
        size++;
    }

    constexpr void add(const char *text)
    {
        while (*text)
            add(*text++);
    }

    constexpr void add_number(intmax_t number)
    {
        if (number >= 10)
            add_number(number / 10);
        add(static_cast<char>('0' + number % 10));
    }

    constexpr void add_literal(char byte)
    {
        if (!size && is_one_of(byte, "<=>"))
            add("%13$n"); // shows nothing, and keeps the first release from seeing a mark
        if (byte == '%')
            add('%');
        add(byte);
    }

    constexpr void add_unit(const described &about)
    {
        if (!about.numerator)
            return;
        for (const named_period &known : named_periods)
            if (known.numerator == about.numerator && known.denominator == about.denominator)
                return add(known.unit);
        add('[');
        add_number(about.numerator);
        if (about.denominator != 1) {
            add('/');
            add_number(about.denominator);
        }
        add("]s");
    }

    constexpr void add_conversion(const described &about)
    {
        char what = static_cast<char>(about.what);
        add('%');
        if (is_one_of(what, "fd")) {
            add(what == 'f' ? ".9g" : ".17g");
        } else if (is_one_of(what, "csxp")) {
            add(what == 'x' ? 's' : what);
        } else {
            if (about.kind == FLIGHTREC_KIND_INT64 || about.kind == FLIGHTREC_KIND_UINT64)
                add("ll");
            add(what == 'u' ? 'u' : 'd');
        }
        add_unit(about);
    }

    // The values stand apart, since printf would show many a field as something that it is not.
    constexpr void add_printf_format(std::string_view format, const argument_list &list)
    {
        for (size_t i = 0; i < format.size() && format[i]; i++)
            add_literal(format[i]);
        for (unsigned i = 0; i < list.count; i++) {
            add(i ? ", " : " [");
            add_conversion(list.each[i]);
        }
        add(list.count ? "]" : "");
    }
};

template <size_t Room>
constexpr site_texts<Room> translate(std::string_view format, const argument_list &list)
{
    site_texts<Room> texts;
    texts.problem = format_reader{format, list}.first_misfit();
    texts.add_printf_format(format, list);
    texts.add('\0');
    for (size_t i = 0; i < format.size() && format[i]; i++)
        texts.add(format[i]);
    texts.add('\0');
    for (unsigned i = 0; i < list.count; i++) {
        texts.add(static_cast<char>(list.each[i].what));
        texts.add_unit(list.each[i]);
        texts.add(',');
    }
    texts.add('\0');
    return texts;
}

} // namespace flightrec::detail

#endif
