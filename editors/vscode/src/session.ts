// Our commands in a running GDB or LLDB.

import { existsSync } from "node:fs";
import * as fs from "node:fs/promises";
import * as os from "node:os";
import * as path from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import type { Dialect } from "./adapters";
import type { Answer, Reader } from "./reader";
import { parseRecords } from "./records";
import { runFlightrec } from "./shell";

/** The part of vscode.DebugSession that is needed. */
export interface Session {
  readonly name: string;
  customRequest(command: string, args: object): PromiseLike<unknown>;
}

interface Outcome {
  /** The file that the command wrote, which it does only if it succeeds. */
  written: string | undefined;
  messages: string[];
}

/** How flightrec's own notes and errors start, among the debugger's other output. */
const LABEL = /^(error|warning|flightrec|fr-\w+): /;
const unlabelled = (line: string) => line.replace(LABEL, "");
const POLL_INTERVAL = 25;

export class SessionReader implements Reader {
  readonly name: string;

  constructor(
    private readonly session: Session,
    private readonly dialect: Dialect,
    private readonly command: string,
    readonly directory: string | undefined,
    private readonly hasEnded: () => boolean = () => false,
  ) {
    this.name = session.name;
  }

  /** Loads our commands, unless an init file or an earlier click did. */
  async load(): Promise<void> {
    if (await this.isLoaded()) {
      return;
    }
    const printed = await runFlightrec(this.command, [
      "config",
      "--load-command",
      this.dialect.debugger,
    ]);
    const messages = await this.evaluate(printed.output.trim());
    if (!(await this.isLoaded())) {
      const cause = messages.at(-1) ?? "it must be stopped, have Python and run on this machine";
      throw new Error(`the debugger cannot load the commands (${cause}): see \`flightrec doctor\``);
    }
  }

  async ask(verb: string, words: string[]): Promise<Answer> {
    const spelled = this.dialect.debugger === "gdb" ? `fr-${verb}` : `fr ${verb}`;
    const { written, messages } = await this.withFile(
      (file) => `${spelled} ${words.join(" ")} --format json -o "${file}"`,
      words.includes("--run") && this.dialect.answersEarly,
    );
    if (written === undefined) {
      throw new Error(unlabelled(messages.at(-1) ?? `${spelled} failed: see the Debug Console`));
    }
    const notes = messages.filter((line) => LABEL.test(line)).map(unlabelled);
    return { records: parseRecords(written), notes };
  }

  /** Whether the program has already taken that record. */
  async hasPassed(order: string): Promise<boolean> {
    // This fails where the library has not started yet.
    const answer = await this.ask("dump", ["--tail", "1"]).catch(() => undefined);
    const whole = (number: string) => BigInt(number.split(".")[0] ?? 0);
    return answer?.records.some((newest) => whole(newest.order) >= whole(order)) ?? false;
  }

  /** LLDB's adapters do not hear of a stop that a command waited for, so it is sent again. */
  async announceStop(): Promise<void> {
    if (this.dialect.debugger === "lldb") {
      const again = "p.GetBroadcaster().BroadcastEvent(p.GetStopEventForStopID(p.GetStopID()))";
      await this.evaluate(`script (lambda p: ${again})(lldb.debugger.GetSelectedTarget().process)`);
    }
  }

  private async isLoaded(): Promise<boolean> {
    const python = this.dialect.debugger === "gdb" ? "python" : "script";
    const loaded = "'flightrec' in __import__('sys').modules";
    const probe = (file: string) => `${python} open('${file}', 'w').close() if ${loaded} else None`;
    return (await this.withFile(probe)).written !== undefined;
  }

  // Adapters differ in whether they return a command's output, or say that it failed.
  private async withFile(command: (file: string) => string, awaited = false): Promise<Outcome> {
    const temporary = /^[\w /.-]+$/.test(os.tmpdir()) ? os.tmpdir() : "/tmp";
    const directory = await fs.mkdtemp(path.join(temporary, "flightrec-"));
    try {
      const file = path.join(directory, "answer");
      const messages = await (awaited
        ? this.evaluateToTheEnd(command(file), `${file}.report`)
        : this.evaluate(command(file)));
      return { messages, written: await fs.readFile(file, "utf8").catch(() => undefined) };
    } finally {
      await fs.rm(directory, { recursive: true, force: true });
    }
  }

  /** gdbext/editor.py is the other side. */
  private async evaluateToTheEnd(command: string, report: string): Promise<string[]> {
    const helper = "__import__('importlib').import_module('flightrec.gdbext.editor')";
    const refusal = await this.evaluate(`python ${helper}.execute('${command}', '${report}')`);
    while (existsSync(`${report}.running`) && !this.hasEnded()) {
      await pause(POLL_INTERVAL);
    }
    const printed = await fs.readFile(report, "utf8").catch(() => undefined);
    return printed === undefined ? refusal : printed.split("\n").filter((line) => line.trim());
  }

  private async evaluate(command: string): Promise<string[]> {
    const request = { expression: this.dialect.prefix + command, context: this.dialect.context };
    let text: string;
    try {
      const reply = (await this.session.customRequest("evaluate", request)) as { result?: string };
      text = reply.result ?? "";
    } catch (error) {
      text = error instanceof Error ? error.message : String(error);
    }
    return text.split(/\r?\n/).filter((line) => line.trim() && !line.startsWith("(lldb) "));
  }
}
