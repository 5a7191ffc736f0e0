// Takes the debugged program to a record, and keeps VS Code's debug views in step.

import * as path from "node:path";
import * as vscode from "vscode";
import type { FlightRecord } from "./records";

interface Message {
  event?: string;
}

interface StackFrame {
  id: number;
  source?: { path?: string };
}

const ENTRY_PATIENCE = 120_000;
const FOCUS_PATIENCE = 5000;
const DEEPEST_STATEMENT = 40;

/** The first value that `accept` makes of an event; undefined after `patience` milliseconds. */
function next<E, T>(event: vscode.Event<E>, accept: (fired: E) => T | undefined, patience: number) {
  return new Promise<T | undefined>((resolve) => {
    const finish = (value?: T) => {
      clearTimeout(timer);
      listener.dispose();
      resolve(value);
    };
    const timer = setTimeout(finish, patience);
    const listener = event((fired) => {
      const value = accept(fired);
      if (value !== undefined) {
        finish(value);
      }
    });
  });
}

export class Runner implements vscode.Disposable {
  private readonly stopped = new vscode.EventEmitter<vscode.DebugSession>();
  private readonly tracking = vscode.debug.registerDebugAdapterTrackerFactory("*", {
    createDebugAdapterTracker: (session) => ({
      onDidSendMessage: (message: Message) => {
        if (message.event === "stopped") {
          this.stopped.fire(session);
        }
      },
    }),
  });

  private readonly ended = new WeakSet<vscode.DebugSession>();
  private readonly ending = vscode.debug.onDidTerminateDebugSession((each) => this.ended.add(each));

  hasEnded(session: vscode.DebugSession): boolean {
    return this.ended.has(session);
  }

  /**
   * A new session, stopped at the program's start; undefined if the user declines.
   * A restart inside the debugger would not do: adapters end the session when the process ends.
   */
  async restart(
    session: vscode.DebugSession,
    order: string,
  ): Promise<vscode.DebugSession | undefined> {
    if (session.configuration.request !== "launch") {
      throw new Error(`record ${order} is in the past, and only a launched program is run again`);
    }
    const question = `Record ${order} is in the past. Run the program again to reach it?`;
    if (!(await vscode.window.showWarningMessage(question, { modal: true }, "Run Again"))) {
      return undefined;
    }
    const given = Object.entries(session.configuration).filter(([key]) => !key.startsWith("__"));
    const launch = {
      ...(Object.fromEntries(given) as vscode.DebugConfiguration),
      preLaunchTask: undefined, // a rebuilt program may count differently
      stopOnEntry: true,
      stopAtEntry: true,
    };
    await vscode.debug.stopDebugging(session);
    const entered = next(
      this.stopped.event,
      (by) => (by.id === session.id ? undefined : by),
      ENTRY_PATIENCE,
    );
    const started = await vscode.debug.startDebugging(session.workspaceFolder, launch);
    const again = started ? await entered : undefined;
    if (!again) {
      throw new Error("the program did not stop at its start: the Debug Console may say why");
    }
    return again;
  }

  /** Runs `action`, and gives VS Code time to notice the stop in which it ends. */
  async stopping<T>(action: () => Promise<T>): Promise<T> {
    const before = vscode.debug.activeStackItem;
    const result = await action();
    const now = vscode.debug.activeStackItem;
    if (now === before || !(now instanceof vscode.DebugStackFrame)) {
      const frame = (item: unknown) => (item instanceof vscode.DebugStackFrame ? item : undefined);
      await next(vscode.debug.onDidChangeActiveStackItem, frame, FOCUS_PATIENCE);
    }
    return result;
  }

  /** The program stops inside the library. Variables should be those of the record's statement. */
  async focusStatement(record: FlightRecord): Promise<void> {
    for (let moves = 0; moves < DEEPEST_STATEMENT; moves++) {
      const active = vscode.debug.activeStackItem;
      if (!(active instanceof vscode.DebugStackFrame)) {
        return;
      }
      const request = { threadId: active.threadId, levels: DEEPEST_STATEMENT };
      const { stackFrames } = (await active.session.customRequest("stackTrace", request)) as {
        stackFrames: StackFrame[];
      };
      const name = path.basename(record.file ?? "");
      const wanted = stackFrames.findIndex(
        (frame) => path.basename(frame.source?.path ?? "/") === name,
      );
      if (wanted <= stackFrames.findIndex((frame) => frame.id === active.frameId)) {
        return;
      }
      const moved = next(vscode.debug.onDidChangeActiveStackItem, () => true, FOCUS_PATIENCE);
      await vscode.commands.executeCommand("workbench.action.debug.callStackDown");
      if (!(await moved)) {
        return;
      }
    }
  }

  dispose(): void {
    this.tracking.dispose();
    this.ending.dispose();
    this.stopped.dispose();
  }
}
