// How each debug adapter takes a command for its debugger in an `evaluate` request.

export type Debugger = "gdb" | "lldb";

export interface Dialect {
  debugger: Debugger;
  prefix: string;
  context: string;
  /** Under GDB/MI a command is answered when the program starts to run, not when it is done. */
  answersEarly?: boolean;
}

export interface LaunchConfiguration {
  type: string;
  [key: string]: unknown;
}

/** Undefined for a session that is neither GDB's nor LLDB's. */
export function dialectOf(launch: LaunchConfiguration): Dialect | undefined {
  switch (launch.type) {
    case "lldb-dap":
    case "lldb-vscode": {
      const escape = launch.commandEscapePrefix;
      const prefix = typeof escape === "string" ? escape : "`";
      return { debugger: "lldb", prefix, context: "repl" };
    }
    case "lldb": // CodeLLDB
      return { debugger: "lldb", prefix: "", context: "_command" };
    case "cppdbg":
      return {
        debugger: launch.MIMode === "lldb" ? "lldb" : "gdb",
        prefix: "-exec ",
        answersEarly: launch.MIMode !== "lldb",
        context: "repl",
      };
    case "gdb": // GDB's own adapter, and Native Debug
      return { debugger: "gdb", prefix: "", context: "repl" };
    default:
      return undefined;
  }
}
