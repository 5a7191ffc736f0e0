// The history view. It is a tree and no web page, so recorded text can only ever be text.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Place } from "./reader";
import type { FlightRecord } from "./records";
import { visible, withoutLinks } from "./text";

export class HistoryView implements vscode.TreeDataProvider<FlightRecord>, vscode.Disposable {
  private place: Place | undefined;
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("flightrec.history", {
    treeDataProvider: this,
  });

  /** The row that the user picked, else the record that was jumped to. */
  get current(): FlightRecord | undefined {
    return this.view.selection[0] ?? this.place?.record;
  }

  async show(place: Place, sourceName: string): Promise<void> {
    this.place = place;
    this.view.title = `History of ${visible(sourceName)}`;
    this.view.message = withoutLinks(place.notes.join("; ")) || undefined;
    this.changed.fire(undefined);
    await this.view.reveal(place.record, { select: true });
  }

  getChildren(parent?: FlightRecord): FlightRecord[] {
    return parent ? [] : (this.place?.neighbours ?? []);
  }

  getParent(): undefined {
    return undefined;
  }

  getTreeItem(record: FlightRecord): vscode.TreeItem {
    const item = new vscode.TreeItem(
      visible(`${record.order}  ${record.recorder}: ${record.message}`),
    );
    const line = (file: string) => `${file}:${record.line ?? "?"}`;
    const thread = record.thread === null ? null : `thread ${record.thread}`;
    const brief = [record.time, record.file && line(path.basename(record.file)), thread];
    const full = [
      record.message,
      record.time,
      record.file && line(record.file),
      record.function,
      thread,
    ];
    const known = (parts: (string | null)[]) =>
      parts.flatMap((part) => (part ? [visible(part)] : []));
    item.description = known(brief).join("  ");
    item.tooltip = known(full).join("\n");
    item.iconPath = new vscode.ThemeIcon(record === this.place?.record ? "arrow-right" : "blank");
    item.command = { command: "flightrec.openRecord", title: "Open Source", arguments: [record] };
    return item;
  }

  dispose(): void {
    this.view.dispose();
    this.changed.dispose();
  }
}
