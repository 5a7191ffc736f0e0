// The `flightrec` command. No shell is involved in running it.

import { execFile } from "node:child_process";
import * as path from "node:path";
import type { Answer, Reader } from "./reader";
import { parseRecords } from "./records";

export class MissingCommandError extends Error {}

export interface Printed {
  output: string;
  notes: string[];
}

export function runFlightrec(command: string, words: string[]): Promise<Printed> {
  return new Promise((resolve, reject) => {
    execFile(command, words, { maxBuffer: 1 << 28 }, (error, output, errors) => {
      const lines = errors.split("\n").filter(Boolean);
      const notes = lines.map((line) => line.replace(/^flightrec: /, ""));
      if (!error) {
        resolve({ output, notes });
      } else if (error.code === "ENOENT" || error.code === "EACCES") {
        const cause = command.includes("/") ? "is no program" : "is not on the PATH";
        const wayOut = "install flightrec with pip, or give its path in the setting flightrec.path";
        reject(new MissingCommandError(`"${command}" ${cause}: ${wayOut}`));
      } else {
        const status = error.signal ?? error.code ?? "an error";
        reject(new Error(notes.at(-1) ?? `${command} ended with ${status}`));
      }
    });
  });
}

/** A core, a snapshot or a ring file. */
export class FileReader implements Reader {
  readonly name: string;
  readonly directory: string;

  /** `file` is absolute, so it is taken for neither a flag nor a process id. */
  constructor(
    private readonly command: string,
    private readonly file: string,
  ) {
    this.name = path.basename(file);
    this.directory = path.dirname(file);
  }

  async ask(verb: string, words: string[]): Promise<Answer> {
    const all = [verb, this.file, ...words, "--format", "json"];
    const { output, notes } = await runFlightrec(this.command, all);
    return { records: parseRecords(output), notes };
  }
}
