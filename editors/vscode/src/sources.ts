// Opens a record's source line.

import * as fs from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import { bestMatches } from "./paths";
import type { FlightRecord } from "./records";

async function isFile(file: string): Promise<boolean> {
  return (await fs.stat(file).catch(() => undefined))?.isFile() ?? false;
}

export class Sources implements vscode.Disposable {
  private readonly chosen = new Map<string, string>();
  private readonly highlight = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.findMatchHighlightBackground"),
  });

  async open(record: FlightRecord, directory: string | undefined, column: vscode.ViewColumn) {
    if (!record.file || !record.line) {
      throw new Error(`record ${record.order} has no source line`);
    }
    const file = await this.find(record.file, directory);
    if (file === undefined) {
      return;
    }
    const selection = new vscode.Range(record.line - 1, 0, record.line - 1, 0);
    const options = { selection, viewColumn: column };
    const editor = await vscode.window.showTextDocument(vscode.Uri.file(file), options);
    for (const each of vscode.window.visibleTextEditors) {
      each.setDecorations(this.highlight, each === editor ? [selection] : []);
    }
  }

  /** Undefined if the user was asked and declined. */
  private async find(recorded: string, directory: string | undefined): Promise<string | undefined> {
    const folders = (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
    for (const base of [...folders, directory ?? "/"]) {
      if (await isFile(path.resolve(base, recorded))) {
        return path.resolve(base, recorded);
      }
    }
    const name = path.basename(recorded).replace(/[^\w.-]/g, "?");
    const namesakes = (await vscode.workspace.findFiles(`**/${name}`)).map((uri) => uri.fsPath);
    const matches = bestMatches(recorded, namesakes);
    if (matches.length === 0) {
      throw new Error(
        `${recorded} is not in the workspace: add the folder of the program's sources`,
      );
    }
    const known =
      matches.length === 1 ? matches[0] : matches.find((m) => m === this.chosen.get(recorded));
    const file =
      known ?? (await vscode.window.showQuickPick(matches, { title: "Which source file?" }));
    if (file !== undefined) {
      this.chosen.set(recorded, file);
    }
    return file;
  }

  dispose(): void {
    this.highlight.dispose();
  }
}
