// Takes the user to a record: through the debug session if there is one, else from a file.

import * as fs from "node:fs";
import * as vscode from "vscode";
import { dialectOf } from "./adapters";
import type { HistoryView } from "./history";
import type { Query } from "./links";
import { locate, type Place, type Reader, zoneWords } from "./reader";
import type { FlightRecord } from "./records";
import type { Runner } from "./running";
import { SessionReader } from "./session";
import { flightrecCommand, setting } from "./settings";
import { FileReader, runFlightrec } from "./shell";
import type { Sources } from "./sources";

const SOURCE_KEY = "source";

export class UntrustedError extends Error {}

function requireTrust(): void {
  if (!vscode.workspace.isTrusted) {
    throw new UntrustedError("going to a record runs a program: trust this workspace first");
  }
}

/** Not in the log's place, so that the next line is still there to click. */
function sourceColumn(): vscode.ViewColumn {
  const isLog = (editor: vscode.TextEditor) =>
    vscode.languages.match({ pattern: setting("logFilePattern") }, editor.document) > 0;
  const active = vscode.window.activeTextEditor;
  if (!active || !isLog(active)) {
    return vscode.ViewColumn.Active;
  }
  const other = vscode.window.visibleTextEditors.find(
    (editor) => editor.viewColumn && !isLog(editor),
  );
  return other?.viewColumn ?? vscode.ViewColumn.Beside;
}

async function askForOrder(value?: string): Promise<string | undefined> {
  const text = await vscode.window.showInputBox({
    title: "Run To Record",
    value,
    prompt: "The record's order number",
    validateInput: (typed) => (/^\s*\d+\s*$/.test(typed) ? undefined : "Digits only"),
  });
  return text?.trim();
}

export class Navigator {
  private directory: string | undefined;

  constructor(
    private readonly state: vscode.Memento,
    private readonly history: HistoryView,
    private readonly sources: Sources,
    private readonly runner: Runner,
  ) {}

  async goTo(query: Query): Promise<void> {
    requireTrust();
    const session = vscode.debug.activeDebugSession;
    const zone = zoneWords(session?.configuration.timezone ?? setting("timezone"));
    const reader = (await this.sessionReader(session)) ?? (await this.fileReader());
    if (reader) {
      await this.show(reader, await this.locate(reader, query, zone));
    }
  }

  /** To a row's record, else to an order number that is asked for: it may be yet to come. */
  async runTo(record?: FlightRecord): Promise<void> {
    requireTrust();
    let session = vscode.debug.activeDebugSession;
    let reader = await this.sessionReader(session);
    if (!session || !reader) {
      throw new Error("running to a record needs GDB or LLDB: start a debug session first");
    }
    const order = record?.order ?? (await askForOrder(this.history.selected?.order));
    if (order === undefined) {
      return;
    }
    if (await reader.hasPassed(order)) {
      session = await this.runner.restart(session, order);
      reader = await this.sessionReader(session);
    }
    if (reader) {
      await this.run(reader, { verb: "goto", operand: record?.json ?? order });
    }
  }

  open(record: FlightRecord): Promise<void> {
    return this.sources.open(record, this.directory, sourceColumn());
  }

  async chooseSource(): Promise<string | undefined> {
    const picked = await vscode.window.showOpenDialog({
      title: "Choose the core or snapshot to read",
      defaultUri: vscode.workspace.workspaceFolders?.[0]?.uri,
    });
    const file = picked?.[0]?.fsPath;
    if (file) {
      await this.state.update(SOURCE_KEY, file);
    }
    return file;
  }

  private async run(reader: SessionReader, query: Query): Promise<void> {
    const place = await this.runner.stopping(() =>
      this.locate(reader, query, ["--run"]).finally(() => reader.announceStop()),
    );
    await this.runner.focusStatement(place.record);
    await this.show(reader, place);
  }

  private async locate(reader: Reader, query: Query, flags: string[]): Promise<Place> {
    const progress = { location: vscode.ProgressLocation.Window, title: "Going to the record" };
    return vscode.window.withProgress(progress, () => locate(reader, query, flags));
  }

  private async show(reader: Reader, place: Place): Promise<void> {
    this.directory = reader.directory;
    await this.history.show(place, reader.name);
    await this.open(place.record);
  }

  private async sessionReader(
    session: vscode.DebugSession | undefined,
  ): Promise<SessionReader | undefined> {
    const dialect = session && dialectOf(session.configuration);
    if (!dialect) {
      return undefined;
    }
    const cwd: unknown = session.configuration.cwd;
    const directory = typeof cwd === "string" ? cwd : undefined;
    const reader = new SessionReader(session, dialect, flightrecCommand(), directory, () =>
      this.runner.hasEnded(session),
    );
    await reader.load();
    return reader;
  }

  private async fileReader(): Promise<FileReader | undefined> {
    const command = flightrecCommand();
    let file = this.state.get<string>(SOURCE_KEY);
    if (!file || !fs.existsSync(file)) {
      await runFlightrec(command, ["--version"]); // if it is missing, say so before asking anything
      file = await this.chooseSource();
    }
    return file ? new FileReader(command, file) : undefined;
  }
}
