// Records, as `--format json` prints them.

export interface FlightRecord {
  /** "41", or "41.2" for a note. Text, because order numbers outgrow JavaScript's numbers. */
  order: string;
  pid: number | null;
  time: string | null;
  recorder: string;
  message: string;
  thread: number | null;
  file: string | null;
  line: number | null;
  function: string | null;
  /** As it was printed. `goto` takes it, and says if another run has another record there. */
  json: string;
}

function parseRecord(line: string): FlightRecord {
  // Inside a JSON string every quote is escaped, so the first such key is the record's own.
  const digits = /"order": ?(\d+)/.exec(line)?.[1];
  if (digits === undefined) {
    throw new Error(`flightrec printed something that is no record: ${line.slice(0, 200)}`);
  }
  const fields = JSON.parse(line) as FlightRecord & { suborder: number | null };
  return {
    ...fields,
    json: line,
    order: fields.suborder ? `${digits}.${fields.suborder}` : digits,
  };
}

export function parseRecords(text: string): FlightRecord[] {
  return text.split("\n").filter(Boolean).map(parseRecord);
}

/** A snapshot may hold several processes, each with its own numbers. */
export function identity(record: FlightRecord): string {
  return `${record.pid ?? ""}:${record.order}`;
}
