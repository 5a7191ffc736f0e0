// The history view. It is a tree and no web page, so recorded text can only ever be text.

import * as path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { Place } from "./reader";
import type { FlightRecord } from "./records";
import { visible, withoutLinks } from "./text";

const MARGIN = 3;
const REVEAL_ATTEMPTS = 20;

export class HistoryView implements vscode.TreeDataProvider<FlightRecord>, vscode.Disposable {
  private place: Place | undefined;
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("flightrec.history", {
    treeDataProvider: this,
  });

  get selected(): FlightRecord | undefined {
    return this.view.selection[0];
  }

  async show(place: Place, sourceName: string): Promise<void> {
    this.place = place;
    this.view.message = withoutLinks([sourceName, ...place.notes].join(" \u2014 "));
    this.changed.fire(undefined);
    for (let attempt = 0; attempt < REVEAL_ATTEMPTS && this.place === place; attempt++) {
      try {
        await this.reveal(place);
        return;
      } catch {
        // A view that was hidden loads its rows only now, and cannot show one until it has.
        await sleep(100);
      }
    }
  }

  private async reveal(place: Place): Promise<void> {
    // VS Code scrolls no further than it must, which would leave the record at an edge.
    const at = place.neighbours.indexOf(place.record);
    for (const index of [
      Math.min(at + MARGIN, place.neighbours.length - 1),
      Math.max(at - MARGIN, 0),
    ]) {
      await this.view.reveal(place.neighbours[index] ?? place.record, { select: false });
    }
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
