import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

export function setting(name: "logFilePattern" | "orderRegex" | "timezone" | "path"): string {
  return vscode.workspace.getConfiguration("flightrec").get<string>(name) ?? "";
}

export function flightrecCommand(): string {
  const command = setting("path").replace(/^~(?=\/)/, os.homedir()) || "flightrec";
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? "/";
  return command.includes("/") ? path.resolve(folder, command) : command;
}

export function orderPattern(): RegExp | undefined {
  const source = setting("orderRegex");
  try {
    return source ? new RegExp(source, "g") : undefined;
  } catch (error) {
    throw new Error(`correct the setting flightrec.orderRegex. ${String(error)}`, { cause: error });
  }
}
