// Wires the commands, the links and the view together.

import * as vscode from "vscode";
import { dialectOf } from "./adapters";
import { HistoryView } from "./history";
import type { Query } from "./links";
import { Navigator, UntrustedError } from "./navigator";
import { registerLinks, unpackQuery } from "./providers";
import type { FlightRecord } from "./records";
import { Runner } from "./running";
import { orderPattern, setting } from "./settings";
import { MissingCommandError } from "./shell";
import { Sources } from "./sources";
import { withoutLinks } from "./text";

/** A button, and the command that it runs. */
function remedyFor(error: unknown): [string, string, ...string[]] | undefined {
  if (error instanceof MissingCommandError) {
    return ["Open Settings", "workbench.action.openSettings", "flightrec.path"];
  }
  return error instanceof UntrustedError ? ["Manage Trust", "workbench.trust.manage"] : undefined;
}

async function report(error: unknown): Promise<void> {
  const text = `flightrec: ${withoutLinks(error instanceof Error ? error.message : String(error))}`;
  const remedy = remedyFor(error);
  if (!remedy) {
    await vscode.window.showErrorMessage(text);
    return;
  }
  const [button, ...command] = remedy;
  if (await vscode.window.showErrorMessage(text, button)) {
    await vscode.commands.executeCommand(...command);
  }
}

function reporting<A extends unknown[]>(action: (...args: A) => Promise<unknown>) {
  return async (...args: A): Promise<void> => {
    try {
      await action(...args);
    } catch (error) {
      void report(error);
    }
  };
}

async function askForTime(): Promise<Query | undefined> {
  const text = await vscode.window.showInputBox({
    title: "Go To Time",
    prompt: "A time, an order number or a whole log line",
    placeHolder: "16:23:26.897992",
  });
  const operand = text?.trim();
  return operand ? { verb: /^[-+@]\S+$/.test(operand) ? "wallclock" : "goto", operand } : undefined;
}

function keepLinksRegistered(follow: (query: Query) => Promise<void>): vscode.Disposable {
  let links: vscode.Disposable | undefined;
  const register = () => {
    let orders: RegExp | undefined;
    try {
      orders = orderPattern();
    } catch (error) {
      void report(error);
    }
    links?.dispose();
    links = registerLinks(setting("logFilePattern"), orders, follow);
  };
  register();
  const watcher = vscode.workspace.onDidChangeConfiguration((change) => {
    if (change.affectsConfiguration("flightrec")) {
      register();
    }
  });
  return vscode.Disposable.from(watcher, { dispose: () => void links?.dispose() });
}

function showDebugButtons(session: vscode.DebugSession | undefined): void {
  const ours = session !== undefined && dialectOf(session.configuration) !== undefined;
  void vscode.commands.executeCommand("setContext", "flightrec.debugging", ours);
}

export function activate(context: vscode.ExtensionContext): void {
  const history = new HistoryView();
  const sources = new Sources();
  const runner = new Runner();
  const navigator = new Navigator(context.workspaceState, history, sources, runner);
  const command = (name: string, action: (...args: never[]) => Promise<unknown>) =>
    vscode.commands.registerCommand(`flightrec.${name}`, reporting(action));

  showDebugButtons(vscode.debug.activeDebugSession);
  context.subscriptions.push(
    history,
    sources,
    runner,
    keepLinksRegistered(reporting((query) => navigator.goTo(query))),
    vscode.debug.onDidChangeActiveDebugSession(showDebugButtons),
    command("followLink", (packed: string) => navigator.goTo(unpackQuery(packed))),
    command("openRecord", (record: FlightRecord) => navigator.open(record)),
    command("runToRecord", (record?: FlightRecord) => navigator.runTo(record)),
    command("chooseSource", () => navigator.chooseSource()),
    command("goToTime", async () => {
      const query = await askForTime();
      if (query) {
        await navigator.goTo(query);
      }
    }),
  );
}
