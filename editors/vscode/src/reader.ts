// Asks flightrec for a record and its neighbours, in a debugger or in the shell alike.

import type { Query } from "./links";
import { type FlightRecord, identity } from "./records";

export interface Answer {
  records: FlightRecord[];
  /** What flightrec said besides, such as how far off the nearest record is. */
  notes: string[];
}

export interface Reader {
  /** What the user knows it by: a file or a debug session. */
  readonly name: string;
  /** Where relative source paths may start. */
  readonly directory: string | undefined;
  /** Runs a verb with `--format json`. No word has a character that a debugger would act on. */
  ask(verb: string, words: string[]): Promise<Answer>;
}

export interface Place {
  record: FlightRecord;
  /** In order, with `record` among them. */
  neighbours: FlightRecord[];
  notes: string[];
}

const EACH_SIDE = 50;

/** The only way by which a log's text reaches a command: LLDB runs backticks even in quotes. */
export function inert(text: string): string[] {
  return ["--base64", Buffer.from(text).toString("base64")];
}

export function zoneWords(zone: unknown): string[] {
  if (zone === undefined || zone === null || zone === "") {
    return [];
  }
  if (typeof zone !== "string" || !/^[\w+:/-]+$/.test(zone)) {
    throw new Error(
      `${JSON.stringify(zone)} is no time zone: write it like Europe/Paris or +02:00`,
    );
  }
  return ["--timezone", zone];
}

export async function locate(reader: Reader, query: Query, flags: string[]): Promise<Place> {
  const { records, notes } = await reader.ask(query.verb, [...inert(query.operand), ...flags]);
  const record = records[0];
  if (!record) {
    throw new Error(notes.join(" ") || `${reader.name} has no such record`);
  }
  const count = String(EACH_SIDE + 1);
  const before = await reader.ask("dump", ["--until", record.order, "--tail", count]);
  const after = await reader.ask("dump", ["--since", record.order, "--head", count]);
  const all = [...before.records, record, ...after.records];
  const unique = new Map(all.map((each) => [identity(each), each]));
  unique.set(identity(record), record);
  return { record, neighbours: [...unique.values()], notes };
}
