// Reads cases, and gives each to {fmt} and to flightrec. A case is a line: a type, a word, two
// amounts, then a string and a format in hex. For each it prints whether flightrec.hpp accepts the
// format, and {fmt}'s text in hex or "refused". The accepted ones are recorded, dumped and saved.
#include <flightrec.hpp>

#include <fmt/core.h>

#include <cstdio>
#include <cstring>

extern "C" bool flightrec_site_for(const char *format, const char *file, unsigned line,
                                   const char *function, unsigned arg_count, uint64_t kinds,
                                   unsigned flags, flightrec_site *out);

RECORDER(cases, 1 << 17, "");

static std::string from_hex(const char *digits)
{
    std::string bytes;
    for (unsigned byte; sscanf(digits, "%2x", &byte) == 1; digits += 2)
        bytes += static_cast<char>(byte);
    return bytes;
}

static void ask_fmt(const std::string &format, fmt::format_args args)
{
    try {
        for (unsigned char byte : fmt::vformat(format, args))
            printf("%02x", byte);
        puts(".");
    } catch (const std::exception &) {
        puts("refused");
    }
}

// What a statement does, for a format that is known only now.
template <class T> static void try_case(const std::string &format, T value, int first, int second)
{
    using namespace flightrec::detail;
    using given = pack<std::make_index_sequence<3>, T, int, int>;
    auto texts = translate<512>(format, given::list);
    printf("%d ", texts.problem == misfit::none);
    ask_fmt(format, fmt::make_format_args(value, first, second));
    flightrec_site site;
    if (texts.problem != misfit::none ||
        !flightrec_site_for(texts.bytes, "", 0, "", 3, given::kinds,
                            site_flags<FLIGHTREC_LEVEL_NONE, misfit::none>, &site))
        return;
    uint64_t words[3];
    given("", value, first, second).store(words),
        flightrec_record_words(RECORDER_INFO(cases), &site, words);
}

int main()
{
    char type, string[512], spelled[512];
    unsigned long long word;
    int first, second;
    while (scanf(" %c %llu %d %d %511s %511s", &type, &word, &first, &second, string, spelled) ==
           6) {
        auto with = [&](auto value) { try_case(from_hex(spelled), value, first, second); };
        double real;
        memcpy(&real, &word, sizeof real);
        std::string text = from_hex(string);
        switch (type) {
        case 'i':
            with(static_cast<long long>(word));
            break;
        case 'u':
            with(word);
            break;
        case 'b':
            with(word != 0);
            break;
        case 'c':
            with(static_cast<char>(word));
            break;
        case 'f':
            with(static_cast<float>(real));
            break;
        case 'd':
            with(real);
            break;
        case 'p':
            with(reinterpret_cast<const void *>(word));
            break;
        case 's':
            with(text.c_str());
            break;
        case 'v':
            with(std::string_view(text));
            break;
        }
    }
    recorder_dump_for("cases");
    return flightrec_save("saved");
}
