// Spots what looks like a time or an order number. What it means is for flightrec to say.

/** What to ask flightrec. The operand is untrusted text. */
export interface Query {
  verb: "goto" | "wallclock";
  operand: string;
}

export interface Link {
  start: number;
  end: number;
  query: Query;
}

const MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
const WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )";
const DATE = [
  String.raw`\d{4}[-/.]\d\d?[-/.]\d\d?`,
  String.raw`\d\d?[-/.]\d\d?[-/.]\d{2,4}`,
  String.raw`\d\d?[-/ ]${MONTH}[-/ ]\d{4}`,
  String.raw`${MONTH} {1,2}\d\d?(?:,? \d{4})?`,
  String.raw`[IWEF]\d{4}(?:\d{4})?`,
].join("|");
const FRACTION = String.raw`(?:[.,]\d+)?`;
const CLOCK = String.raw`\d\d?:\d\d(?::\d\d${FRACTION}(?: ?[AP]M\b)?| ?[AP]M\b)(?!:?\d)`;
const ZONE = String.raw`(?:Z\b|(?: ?(?:UTC|GMT))? ?[-+]\d\d:?\d\d\b|[-+]\d\d\b| (?:UTC|[A-Z]{1,3}[SDEM]T)\b)?`;
const TIME = new RegExp(
  [
    String.raw`(?:\b${WEEKDAY}?(?:${DATE})(?:[T_:]|,? )|(?<![\d:]))${CLOCK}${ZONE}(?: 20\d\d\b(?![.:]))?`,
    String.raw`\b\d{8}T\d{6}${FRACTION}${ZONE}`,
    String.raw`(?<![\w.])[12]\d{9}(?:\.\d+|(?:\d{3}){0,3})(?!\w)`,
  ].join("|"),
  "g",
);

/** What `goto` would take for an order number, and prefer to the time that was clicked. */
const OWN_ORDER = /\b(?:fr_)?order\b|\[\d+(?:\.\d+)? +-?\d+\.\d+\]/i;
/** Keeps a line of megabytes from holding up the editor, or from overflowing a command line. */
const LONGEST_LINE = 4000;

function orderLinks(line: string, pattern: RegExp): Link[] {
  return [...line.matchAll(pattern)].flatMap((match) => {
    const groups: (string | undefined)[] = match.slice(1);
    const number = (groups.find((group) => group !== undefined) ?? match[0]).replace(/[,_' ]/g, "");
    if (!/^\d+(\.\d+)?$/.test(number)) {
      return [];
    }
    const query: Query = { verb: "goto", operand: number };
    return [{ start: match.index, end: match.index + match[0].length, query }];
  });
}

/** The links in a line, from left to right. `orderPattern` has the flag g. */
export function findLinks(wholeLine: string, orderPattern: RegExp | undefined): Link[] {
  const line = wholeLine.slice(0, LONGEST_LINE);
  const orders = orderPattern ? orderLinks(line, orderPattern) : [];
  const times = [...line.matchAll(TIME)];
  const links = times.map((match): Link => {
    // With the whole line, `goto` tells records microseconds apart by their messages.
    const standsForLine = match === times[0] && match[0] !== line.trim() && !OWN_ORDER.test(line);
    const query: Query = standsForLine
      ? { verb: "goto", operand: line }
      : { verb: "wallclock", operand: match[0] };
    return { start: match.index, end: match.index + match[0].length, query };
  });
  const free = links.filter(
    (time) => !orders.some((o) => o.start < time.end && time.start < o.end),
  );
  return [...orders, ...free].sort((one, other) => one.start - other.start);
}
