// Reads one conversion: %[N$][flags][width][.precision][length]letter.
#include "printf_parse.h"

enum { PARSE_WORD_BITS = 8 * sizeof(uintptr_t) };

struct parse_cursor {
    struct frec_format_reader *reader;
    const char *at;
};

static bool parse_is_custom(const struct parse_cursor *cursor, char letter)
{
    return frec_is_custom_letter(cursor->reader->custom_letters, letter);
}

// A custom letter ends its conversion even where it would be a modifier, so it is hidden.
static char parse_peek(const struct parse_cursor *cursor)
{
    if (parse_is_custom(cursor, *cursor->at))
        return '?';
    return *cursor->at;
}

static bool parse_accept(struct parse_cursor *cursor, char wanted)
{
    if (*cursor->at != wanted || parse_is_custom(cursor, wanted))
        return false;
    cursor->at++;
    return true;
}

static int parse_number(struct parse_cursor *cursor)
{
    int number = 0;
    for (char digit; (digit = parse_peek(cursor)) >= '0' && digit <= '9'; cursor->at++) {
        number = number * 10 + (digit - '0');
        if (number > FREC_MAX_NUMBER)
            number = FREC_MAX_NUMBER;
    }
    return number;
}

static int parse_position(struct parse_cursor *cursor)
{
    const char *start = cursor->at;
    int number = parse_number(cursor);
    if (number && parse_accept(cursor, '$'))
        return number - 1;
    cursor->at = start;
    return FREC_ABSENT;
}

static int parse_argument(struct frec_format_reader *reader, int position)
{
    return position == FREC_ABSENT ? reader->next_argument++ : position;
}

static unsigned parse_flag(char letter)
{
    switch (letter) {
    case '-':
        return FREC_FLAG_LEFT;
    case '+':
        return FREC_FLAG_PLUS;
    case ' ':
        return FREC_FLAG_SPACE;
    case '#':
        return FREC_FLAG_ALTERNATE;
    case '0':
        return FREC_FLAG_ZERO;
    case '\'':
    case 'I':
        return FREC_FLAG_IGNORED;
    default:
        return 0;
    }
}

static void parse_amount(struct parse_cursor *cursor, int *amount, int *argument)
{
    if (parse_accept(cursor, '*'))
        *argument = parse_argument(cursor->reader, parse_position(cursor));
    else
        *amount = parse_number(cursor);
}

// After the w of C23's %w32d and %wf32d. Gives 0 for anything else.
static unsigned parse_exact_length(struct parse_cursor *cursor)
{
    bool fast = parse_accept(cursor, 'f');
    if (parse_accept(cursor, '8'))
        return 8;
    if (parse_accept(cursor, '1'))
        return !parse_accept(cursor, '6') ? 0 : fast ? PARSE_WORD_BITS : 16;
    if (parse_accept(cursor, '3'))
        return !parse_accept(cursor, '2') ? 0 : fast ? PARSE_WORD_BITS : 32;
    return parse_accept(cursor, '6') && parse_accept(cursor, '4') ? 64 : 0;
}

// The integer size that a length stands for, or 0 if there is none.
static unsigned parse_length(struct parse_cursor *cursor)
{
    char first = parse_peek(cursor);
    cursor->at++;
    switch (first) {
    case 'h':
        return parse_accept(cursor, 'h') ? 8 : 16;
    case 'l':
        return parse_accept(cursor, 'l') ? 64 : PARSE_WORD_BITS;
    case 'L':
    case 'q':
    case 'j':
        return 64;
    case 'z':
    case 'Z':
    case 't':
        return PARSE_WORD_BITS;
    case 'v':
        return 32;
    case 'w':
        return parse_exact_length(cursor);
    default:
        return 0;
    }
}

static enum frec_meaning parse_meaning(char letter, bool has_length)
{
    static const unsigned char meanings[256] = {
        ['d'] = FREC_MEANS_SIGNED,    ['i'] = FREC_MEANS_SIGNED,   ['D'] = FREC_MEANS_SIGNED,
        ['u'] = FREC_MEANS_UNSIGNED,  ['o'] = FREC_MEANS_UNSIGNED, ['x'] = FREC_MEANS_UNSIGNED,
        ['X'] = FREC_MEANS_UNSIGNED,  ['b'] = FREC_MEANS_UNSIGNED, ['B'] = FREC_MEANS_UNSIGNED,
        ['U'] = FREC_MEANS_UNSIGNED,  ['O'] = FREC_MEANS_UNSIGNED, ['f'] = FREC_MEANS_REAL,
        ['F'] = FREC_MEANS_REAL,      ['e'] = FREC_MEANS_REAL,     ['E'] = FREC_MEANS_REAL,
        ['g'] = FREC_MEANS_REAL,      ['G'] = FREC_MEANS_REAL,     ['a'] = FREC_MEANS_REAL,
        ['A'] = FREC_MEANS_REAL,      ['s'] = FREC_MEANS_STRING,   ['S'] = FREC_MEANS_STRING,
        ['c'] = FREC_MEANS_CHARACTER, ['p'] = FREC_MEANS_POINTER,  ['m'] = FREC_MEANS_ERROR,
        ['C'] = FREC_MEANS_CHARACTER, ['n'] = FREC_MEANS_COUNT,
    };
    if ((letter | ' ') >= 'a' && (letter | ' ') <= 'z')
        return (enum frec_meaning)meanings[(unsigned char)letter];
    return letter == '%' && !has_length ? FREC_MEANS_PERCENT : FREC_MEANS_ITSELF;
}

static void parse_length_and_letter(struct parse_cursor *cursor, struct frec_conversion *conversion)
{
    const char *length = cursor->at;
    unsigned bits = parse_length(cursor);
    if (!bits)
        cursor->at = length;
    bool just_l = cursor->at == length + 1 && *length == 'l';
    char letter = *cursor->at;
    bool long_letter = letter == 'D' || letter == 'U' || letter == 'O';

    conversion->letter = letter;
    conversion->bits = bits ? bits : long_letter ? PARSE_WORD_BITS : 32;
    conversion->wide = just_l || letter == 'C' || letter == 'S';
    conversion->odd_length = bits && !just_l;
    conversion->meaning =
        parse_is_custom(cursor, letter) ? FREC_MEANS_CUSTOM : parse_meaning(letter, bits != 0);
    if (conversion->meaning != FREC_MEANS_ITSELF)
        cursor->at++;
    else if (bits) // "%t," is a conversion that nobody registered
        conversion->meaning = FREC_MEANS_UNKNOWN;
}

void frec_read_conversion(struct frec_format_reader *reader, const char *percent,
                          struct frec_conversion *conversion)
{
    struct parse_cursor cursor = {reader, percent + 1};
    struct frec_field *field = &conversion->field;
    int first_argument = reader->next_argument;
    int position = FREC_ABSENT;
    *field = (struct frec_field){.precision = FREC_ABSENT};
    conversion->argument = FREC_ABSENT;
    conversion->width_argument = conversion->precision_argument = FREC_ABSENT;

    if (*cursor.at < 'a') { // most conversions have nothing before their length
        position = parse_position(&cursor);
        for (unsigned flag; (flag = parse_flag(parse_peek(&cursor))); cursor.at++)
            field->flags |= flag;
        parse_amount(&cursor, &field->width, &conversion->width_argument);
        if (parse_accept(&cursor, '.'))
            parse_amount(&cursor, &field->precision, &conversion->precision_argument);
    }
    parse_length_and_letter(&cursor, conversion);
    conversion->start = percent;
    conversion->end = cursor.at;

    if (conversion->meaning == FREC_MEANS_ITSELF)
        reader->next_argument = first_argument;
    if (conversion->meaning >= FREC_MEANS_PERCENT)
        conversion->width_argument = conversion->precision_argument = FREC_ABSENT;
    else if (conversion->meaning != FREC_MEANS_ERROR)
        conversion->argument = parse_argument(reader, position);
}
