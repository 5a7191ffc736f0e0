// Compares the matcher with regcomp on random patterns: pattern_peer SEED COUNT.
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/pattern.h"

#define PICK(array) array[(size_t)rand() % (sizeof array / sizeof *array)]

static const char *const tokens[] = {
    "a",
    "a",
    "b",
    "B",
    "_",
    "1",
    ".",
    ".",
    "*",
    "+",
    "?",
    "|",
    "(",
    "(",
    ")",
    ")",
    "(a|b)",
    "(a*)",
    "[",
    "]",
    "[^",
    "-",
    "[a-b]",
    "[^a]",
    "[]a]",
    "[A-z]",
    "{",
    "}",
    ",",
    "{2}",
    "{0}",
    "{1,}",
    "{,2}",
    "{1,3}",
    "{2,1}",
    "\\.",
    "\\w",
    "\\W",
    "\\S",
    "[:alpha:]",
    "[[:digit:]_]",
    "[[:lower:]]",
    "[[:punct:]]",
    "[.a.]",
    "[=b=]",
    "[[:nope:]]",
    "^",
    "$",
    "\\b",
    "\\B",
    "\\<",
    "\\>",
};
static const char letters[] = {'a', 'a', 'A', 'b', 'B', '_', '1', '-', '.', ']'};

static bool peer_matches(const regex_t *peer, const char *name)
{
    regmatch_t match;
    return !regexec(peer, name, 1, &match, 0) && match.rm_so == 0 && !name[match.rm_eo];
}

// glibc forgets assertions in a group that it repeats, so it is no judge of those.
static bool asserts_in_group(const char *text)
{
    const char *group = strchr(text, '(');
    return group && strpbrk(group, "^$\\");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    srand((unsigned)atoi(argv[1]));
    long valid = 0, matched = 0;
    for (int round = atoi(argv[2]); round > 0; round--) {
        char text[128] = "";
        for (int count = rand() % 7; count > 0; count--)
            strcat(text, PICK(tokens));
        regex_t peer;
        struct frec_pattern pattern;
        bool expected = !regcomp(&peer, text, REG_EXTENDED | REG_ICASE);
        if (frec_pattern_compile(&pattern, text, strlen(text)) != expected) {
            printf("%s should be %s\n", text, expected ? "valid" : "invalid");
            return 1;
        }
        if (!expected)
            continue;
        valid++;
        for (int trial = 0; trial < 30 && !asserts_in_group(text) && !strstr(text, "*\\B");
             trial++) {
            char name[8] = "";
            for (int i = rand() % 5; i > 0; i--)
                name[i - 1] = PICK(letters);
            expected = peer_matches(&peer, name);
            matched += expected;
            if (frec_pattern_matches(&pattern, name) != expected) {
                printf("%s should %smatch '%s'\n", text, expected ? "" : "not ", name);
                return 1;
            }
        }
        regfree(&peer);
    }
    printf("%ld %ld\n", valid, matched);
    return 0;
}
