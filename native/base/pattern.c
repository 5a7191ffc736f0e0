// A pattern compiles to a nondeterministic automaton, and matching follows all its paths at once.
// The syntax is glibc's in the C locale, so that specifications written for the original hold.
// A UTF-8 character is one character, as in py/flightrec/history/ere.py.
#include "pattern.h"
#include "utf8.h"

#include <string.h>

// A step is an operation in the top three bits and an operand. Distances are relative, so a run
// of steps can be moved or repeated as it is.
enum pattern_op {
    PATTERN_BYTE,
    PATTERN_ANY,
    PATTERN_SET, // operand: 1 if negated, plus twice the wide ranges; see pattern_begin_set
    PATTERN_ASSERT,
    PATTERN_FORK, // both the next step and the one at the distance
    PATTERN_JUMP,
};

enum {
    PATTERN_OP_SHIFT = 13,
    PATTERN_OPERAND = (1 << PATTERN_OP_SHIFT) - 1,
    PATTERN_ASCII = 128,
    PATTERN_SET_STEPS = PATTERN_ASCII / 16,
    PATTERN_RANGE_STEPS = 4,
    PATTERN_STRAY_BYTE = 0xDC00, // plus a byte that is no UTF-8, as Python has it
    PATTERN_MAX_TEXT = 4096,
    PATTERN_MAX_REPEATS = 5, // in a row
    PATTERN_MAX_DEPTH = 32,
    PATTERN_MAX_COUNT = 32767,
    PATTERN_UNBOUNDED = -1,
    PATTERN_END = -1,
    PATTERN_STATE_WORDS = FREC_PATTERN_STEPS / 32 + 1,
};

struct pattern_parser {
    const unsigned char *at, *end;
    uint16_t *steps;
    int length;
    int depth;
};

static int pattern_upper(int byte)
{
    return byte >= 'a' && byte <= 'z' ? byte - 'a' + 'A' : byte;
}

static bool pattern_is_word(int byte)
{
    byte = pattern_upper(byte);
    return (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') || byte == '_';
}

static int pattern_read_character(const unsigned char **at, size_t most)
{
    uint32_t code = **at;
    size_t length = code < PATTERN_ASCII ? 1 : frec_decode_utf8(*at, most, &code);
    if (!length)
        code = PATTERN_STRAY_BYTE + **at;
    *at += length ? length : 1;
    return pattern_upper((int)code);
}

static int pattern_next_character(struct pattern_parser *parser)
{
    return pattern_read_character(&parser->at, (size_t)(parser->end - parser->at));
}

static int pattern_peek(const struct pattern_parser *parser, int ahead)
{
    return parser->end - parser->at > ahead ? parser->at[ahead] : PATTERN_END;
}

static bool pattern_take(struct pattern_parser *parser, int byte)
{
    if (pattern_peek(parser, 0) != byte)
        return false;
    parser->at++;
    return true;
}

// ---------------------------------------------------------------- writing steps

static uint16_t pattern_step(enum pattern_op op, int operand)
{
    int bias = op >= PATTERN_FORK ? FREC_PATTERN_STEPS : 0;
    return (uint16_t)((int)op << PATTERN_OP_SHIFT | (operand + bias));
}

static bool pattern_append(struct pattern_parser *parser, const uint16_t *steps, int count)
{
    if (count > FREC_PATTERN_STEPS - parser->length)
        return false;
    memcpy(parser->steps + parser->length, steps, (size_t)count * sizeof *steps);
    parser->length += count;
    return true;
}

static bool pattern_emit(struct pattern_parser *parser, enum pattern_op op, int operand)
{
    uint16_t step = pattern_step(op, operand);
    return pattern_append(parser, &step, 1);
}

// Puts a fork before the steps from `start` on, which leads `beyond` steps past their end.
static bool pattern_bypass(struct pattern_parser *parser, int start, int beyond)
{
    int count = parser->length - start;
    if (parser->length == FREC_PATTERN_STEPS)
        return false;
    memmove(parser->steps + start + 1, parser->steps + start, (size_t)count * sizeof(uint16_t));
    parser->steps[start] = pattern_step(PATTERN_FORK, count + 1 + beyond);
    parser->length++;
    return true;
}

static bool pattern_repeat(struct pattern_parser *parser, int start, int least, int most)
{
    int size = parser->length - start;
    if (most == 0 || size == 0) {
        parser->length = start;
        return true;
    }
    int body = start;
    if (least == 0) {
        if (!pattern_bypass(parser, start, most == PATTERN_UNBOUNDED))
            return false;
        body++;
    }
    for (int copy = 1; copy < (most == PATTERN_UNBOUNDED ? least : most); copy++) {
        if (copy >= least && !pattern_emit(parser, PATTERN_FORK, size + 1))
            return false;
        if (!pattern_append(parser, parser->steps + body, size))
            return false;
    }
    return most != PATTERN_UNBOUNDED || pattern_emit(parser, PATTERN_FORK, -size);
}

// ---------------------------------------------------------------- sets

// A set is its step, one bit for each ASCII character, and then the ranges that reach beyond ASCII.
// While it is being written it is the last thing in the pattern.
static uint16_t *pattern_begin_set(struct pattern_parser *parser, bool negated)
{
    static const uint16_t empty[PATTERN_SET_STEPS];
    uint16_t *set = parser->steps + parser->length;
    bool fits = pattern_emit(parser, PATTERN_SET, negated) &&
                pattern_append(parser, empty, PATTERN_SET_STEPS);
    return fits ? set : NULL;
}

static void pattern_add_ascii(uint16_t *set, int first, int last)
{
    for (int code = first; code <= last && code < PATTERN_ASCII; code++)
        set[1 + code / 16] |= (uint16_t)(1U << code % 16);
}

static bool pattern_add_range(struct pattern_parser *parser, uint16_t *set, int first, int last)
{
    pattern_add_ascii(set, first, last);
    if (last < PATTERN_ASCII)
        return true;
    const uint16_t range[PATTERN_RANGE_STEPS] = {(uint16_t)(first >> 16), (uint16_t)first,
                                                 (uint16_t)(last >> 16), (uint16_t)last};
    *set += 2;
    return pattern_append(parser, range, PATTERN_RANGE_STEPS);
}

static int pattern_set_size(const uint16_t *set)
{
    return 1 + PATTERN_SET_STEPS + (*set & PATTERN_OPERAND) / 2 * PATTERN_RANGE_STEPS;
}

static bool pattern_set_holds(const uint16_t *set, int code)
{
    bool found = code < PATTERN_ASCII && set[1 + code / 16] >> code % 16 & 1;
    for (const uint16_t *range = set + 1 + PATTERN_SET_STEPS; range < set + pattern_set_size(set);
         range += PATTERN_RANGE_STEPS)
        found |= (range[0] << 16 | range[1]) <= code && code <= (range[2] << 16 | range[3]);
    return found != (*set & 1);
}

// `ranges` holds pairs of first and last byte.
static void pattern_add_ranges(uint16_t *set, const char *ranges)
{
    for (; *ranges; ranges += 2)
        pattern_add_ascii(set, ranges[0], ranges[1]);
}

static bool pattern_add_class(uint16_t *set, const unsigned char *name, size_t length)
{
    // Names are matched in capitals, so no class needs the small letters.
    static const struct {
        char name[8], ranges[10];
    } classes[] = {
        {"alpha", "AZ"}, {"upper", "AZ"},       {"lower", "AZ"},     {"alnum", "AZ09"},
        {"digit", "09"}, {"xdigit", "09AF"},    {"blank", "  \t\t"}, {"graph", "!~"},
        {"print", " ~"}, {"punct", "!/:@[`{~"}, {"space", "  \t\r"}, {"cntrl", "\1\37\177\177"},
    };
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        if (strlen(classes[i].name) == length && !memcmp(classes[i].name, name, length)) {
            pattern_add_ranges(set, classes[i].ranges);
            return true;
        }
    return false;
}

static bool pattern_emit_character(struct pattern_parser *parser, int code)
{
    if (code < PATTERN_ASCII)
        return pattern_emit(parser, PATTERN_BYTE, code);
    uint16_t *set = pattern_begin_set(parser, false);
    return set && pattern_add_range(parser, set, code, code);
}

// Reads one member of a bracket expression. `*member` is its value if it can bound a range;
// a class is added to the set at once and gives PATTERN_END.
static bool pattern_parse_member(struct pattern_parser *parser, uint16_t *set, int *member)
{
    int first = pattern_peek(parser, 0);
    int kind = pattern_peek(parser, 1);
    if (first == PATTERN_END)
        return false;
    if (first != '[' || (kind != ':' && kind != '.' && kind != '=')) {
        *member = pattern_next_character(parser);
        return true;
    }
    parser->at += 2;
    const unsigned char *name = parser->at;
    while (pattern_peek(parser, 0) != kind || pattern_peek(parser, 1) != ']') {
        if (parser->at == parser->end)
            return false;
        parser->at++;
    }
    size_t length = (size_t)(parser->at - name);
    parser->at += 2;
    *member = PATTERN_END;
    if (kind == ':')
        return pattern_add_class(set, name, length);
    const unsigned char *end = name + length;
    int code = length ? pattern_read_character(&name, length) : PATTERN_END;
    if (code == PATTERN_END || name != end)
        return false;
    if (kind == '=')
        return pattern_add_range(parser, set, code, code);
    *member = code;
    return true;
}

static bool pattern_parse_bracket(struct pattern_parser *parser)
{
    uint16_t *set = pattern_begin_set(parser, pattern_take(parser, '^'));
    if (!set)
        return false;
    for (bool leading = true; leading || !pattern_take(parser, ']'); leading = false) {
        if (!leading && pattern_peek(parser, 0) == '-' && pattern_peek(parser, 1) != ']')
            return false;
        int first;
        if (!pattern_parse_member(parser, set, &first))
            return false;
        if (first == PATTERN_END)
            continue;
        int last = first;
        if (pattern_peek(parser, 1) != ']' && pattern_take(parser, '-') &&
            (!pattern_parse_member(parser, set, &last) || last < first))
            return false;
        if (!pattern_add_range(parser, set, first, last))
            return false;
    }
    return true;
}

// ---------------------------------------------------------------- expressions

static bool pattern_parse_alternatives(struct pattern_parser *parser);

static bool pattern_parse_escape(struct pattern_parser *parser)
{
    int byte = pattern_peek(parser, 0);
    if (byte == PATTERN_END || (byte >= '1' && byte <= '9'))
        return false;
    int letter = pattern_next_character(parser);
    if (letter != 'W' && letter != 'S')
        return pattern_emit_character(parser, letter);
    uint16_t *set = pattern_begin_set(parser, byte == letter);
    if (set)
        pattern_add_ranges(set, letter == 'W' ? "AZ09__" : "  \t\r");
    return set != NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): PATTERN_MAX_DEPTH bounds it
static bool pattern_parse_atom(struct pattern_parser *parser)
{
    int code = pattern_next_character(parser);
    switch (code) {
    case '*':
    case '+':
    case '?':
    case '{':
        return false;
    case '.':
        return pattern_emit(parser, PATTERN_ANY, 0);
    case '[':
        return pattern_parse_bracket(parser);
    case '\\':
        return pattern_parse_escape(parser);
    case '(':
        if (++parser->depth > PATTERN_MAX_DEPTH || !pattern_parse_alternatives(parser))
            return false;
        parser->depth--;
        return pattern_take(parser, ')');
    default:
        return pattern_emit_character(parser, code);
    }
}

// Returns the character that names the assertion, or 0 if none comes next.
static int pattern_take_assertion(struct pattern_parser *parser)
{
    int byte = pattern_peek(parser, 0);
    if (byte == '^' || byte == '$')
        return *parser->at++;
    int escaped = pattern_peek(parser, 1);
    if (byte != '\\' || escaped <= 0 || !strchr("bB<>`'", escaped))
        return 0;
    parser->at += 2;
    return escaped;
}

static int pattern_parse_count(struct pattern_parser *parser, int absent)
{
    const unsigned char *start = parser->at;
    int count = 0;
    for (; pattern_peek(parser, 0) >= '0' && pattern_peek(parser, 0) <= '9'; parser->at++)
        if (count <= PATTERN_MAX_COUNT)
            count = count * 10 + *parser->at - '0';
    return parser->at == start ? absent : count;
}

static bool pattern_parse_interval(struct pattern_parser *parser, int *least, int *most)
{
    if (pattern_peek(parser, 0) == '}')
        return false;
    *least = pattern_parse_count(parser, 0);
    *most = pattern_take(parser, ',') ? pattern_parse_count(parser, PATTERN_UNBOUNDED) : *least;
    return pattern_take(parser, '}') && *least <= PATTERN_MAX_COUNT && *most <= PATTERN_MAX_COUNT &&
           (*most == PATTERN_UNBOUNDED || *least <= *most);
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool pattern_parse_piece(struct pattern_parser *parser)
{
    int assertion = pattern_take_assertion(parser);
    if (assertion)
        return pattern_emit(parser, PATTERN_ASSERT, assertion);
    int start = parser->length;
    if (!pattern_parse_atom(parser))
        return false;
    for (int repeats = 1;; repeats++) {
        int least = 0;
        int most = PATTERN_UNBOUNDED;
        if (pattern_take(parser, '+')) {
            least = 1;
        } else if (pattern_take(parser, '?')) {
            most = 1;
        } else if (pattern_take(parser, '{')) {
            if (!pattern_parse_interval(parser, &least, &most))
                return false;
        } else if (!pattern_take(parser, '*')) {
            return true;
        }
        if (repeats > PATTERN_MAX_REPEATS || !pattern_repeat(parser, start, least, most))
            return false;
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool pattern_parse_branch(struct pattern_parser *parser)
{
    // Outside a group, a closing parenthesis is an ordinary character.
    while (parser->at != parser->end && *parser->at != '|' &&
           (*parser->at != ')' || parser->depth == 0))
        if (!pattern_parse_piece(parser))
            return false;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool pattern_parse_alternatives(struct pattern_parser *parser)
{
    int start = parser->length;
    if (!pattern_parse_branch(parser))
        return false;
    while (pattern_take(parser, '|')) {
        if (!pattern_bypass(parser, start, 1) || !pattern_emit(parser, PATTERN_JUMP, 0))
            return false;
        int jump = parser->length - 1;
        if (!pattern_parse_branch(parser))
            return false;
        parser->steps[jump] = pattern_step(PATTERN_JUMP, parser->length - jump);
    }
    return true;
}

bool frec_pattern_compile(struct frec_pattern *pattern, const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    struct pattern_parser parser = {bytes, bytes + length, pattern->steps, 0, 0};
    bool valid = length <= PATTERN_MAX_TEXT && pattern_parse_alternatives(&parser);
    if (!valid) {
        parser.length = 0;
        pattern_emit(&parser, PATTERN_BYTE, '\0'); // which is in no name
    }
    pattern->length = (uint16_t)parser.length;
    return valid;
}

bool frec_pattern_compile_selection(struct frec_pattern *pattern, const char *text, size_t length)
{
    bool is_all = length == 3 && pattern_upper(text[0]) == 'A' && pattern_upper(text[1]) == 'L' &&
                  pattern_upper(text[2]) == 'L';
    return frec_pattern_compile(pattern, is_all ? ".*" : text, is_all ? 2 : length);
}

// ---------------------------------------------------------------- matching

// The steps reached at one place in the name.
struct pattern_states {
    uint32_t seen[PATTERN_STATE_WORDS], waiting[PATTERN_STATE_WORDS];
};

static void pattern_reach(struct pattern_states *states, int step)
{
    uint32_t bit = 1U << step % 32;
    states->waiting[step / 32] |= bit & ~states->seen[step / 32];
    states->seen[step / 32] |= bit;
}

static int pattern_next_waiting(struct pattern_states *states, int words)
{
    for (int word = 0; word < words; word++)
        if (states->waiting[word]) {
            int bit = __builtin_ctz(states->waiting[word]);
            states->waiting[word] &= states->waiting[word] - 1;
            return word * 32 + bit;
        }
    return PATTERN_END;
}

static bool pattern_holds(int assertion, int before, int after)
{
    switch (assertion) {
    case '^':
    case '`':
        return !before;
    case '$':
    case '\'':
        return !after;
    case '<':
        return !pattern_is_word(before) && pattern_is_word(after);
    case '>':
        return pattern_is_word(before) && !pattern_is_word(after);
    default:
        return (pattern_is_word(before) != pattern_is_word(after)) == (assertion == 'b');
    }
}

// Follows `now` up to `code`, and over it into `next`. Tells whether any path got over.
static bool pattern_advance(const struct frec_pattern *pattern, struct pattern_states *now,
                            struct pattern_states *next, int before, int code)
{
    bool alive = false;
    for (int at; (at = pattern_next_waiting(now, pattern->length / 32 + 1)) != PATTERN_END;) {
        if (at == pattern->length)
            continue;
        int op = pattern->steps[at] >> PATTERN_OP_SHIFT;
        int operand = pattern->steps[at] & PATTERN_OPERAND;
        if (op >= PATTERN_FORK)
            pattern_reach(now, at + operand - FREC_PATTERN_STEPS);
        if (op == PATTERN_FORK || (op == PATTERN_ASSERT && pattern_holds(operand, before, code)))
            pattern_reach(now, at + 1);
        if (op == PATTERN_ANY || (op == PATTERN_BYTE && operand == code) ||
            (op == PATTERN_SET && pattern_set_holds(&pattern->steps[at], code))) {
            pattern_reach(next,
                          at + (op == PATTERN_SET ? pattern_set_size(&pattern->steps[at]) : 1));
            alive = true;
        }
    }
    return alive;
}

bool frec_pattern_matches(const struct frec_pattern *pattern, const char *name)
{
    struct pattern_states now = {{0}, {0}};
    pattern_reach(&now, 0);
    const unsigned char *at = (const unsigned char *)name;
    for (int before = 0;;) {
        struct pattern_states next = {{0}, {0}};
        int code = pattern_read_character(&at, 4); // it stops at the null byte
        bool alive = pattern_advance(pattern, &now, &next, before, code);
        if (!code)
            return now.seen[pattern->length / 32] >> pattern->length % 32 & 1;
        if (!alive)
            return false;
        now = next;
        before = code;
    }
}
