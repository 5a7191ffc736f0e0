// A real editor: code-server on loopback with the packaged extension, driven in Chromium.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

const PATIENCE = 90_000;

/** The program that a variable names, else the first of `names` on the PATH. */
export function tool(variable: string, ...names: string[]): string {
  const chosen = process.env[variable];
  const directories = (process.env.PATH ?? "").split(":");
  const found = (chosen ? [chosen] : names)
    .flatMap((name) => directories.map((directory) => path.resolve(directory, name)))
    .find((file) => fs.existsSync(file));
  if (!found) {
    throw new Error(
      `${chosen ?? names.join(" or ")} is not installed: install it, or set ${variable}`,
    );
  }
  return found;
}

export function writeJson(file: string, value: unknown): void {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, JSON.stringify(value));
}

function installAdapters(home: string): void {
  const adapters = path.join(home, "extensions", "flightrec.debug-adapters-1.0.0");
  fs.cpSync("test/editor/adapters", adapters, { recursive: true });
  fs.symlinkSync(tool("LLDB_DAP", "lldb-dap-19", "lldb-dap"), path.join(adapters, "lldb-dap"));
  fs.symlinkSync(tool("GDB_DAP", "gdb"), path.join(adapters, "gdb"));
}

/** Colours only: some of the other built-in extensions send telemetry whatever the server is told. */
function chooseBuiltins(program: string, home: string): string {
  const all = path.resolve(program, "../../share/code-server/lib/vscode/extensions");
  for (const name of ["cpp", "log", "theme-defaults"]) {
    fs.cpSync(path.join(all, name), path.join(home, "builtins", name), { recursive: true });
  }
  return path.join(home, "builtins");
}

function addressOf(server: ChildProcess): Promise<string> {
  return new Promise((resolve, reject) => {
    let printed = "";
    server.stdout?.on("data", (data) => {
      printed += String(data);
      const address = /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec(printed)?.[1];
      if (address) {
        resolve(address);
      }
    });
    server.on("exit", () => {
      reject(new Error(`code-server ended: ${printed}`));
    });
  });
}

export class Server {
  private readonly password = randomUUID();
  private readonly process: ChildProcess;
  private readonly address: Promise<string>;
  private browser: Browser | undefined;

  constructor(home: string, settings: object) {
    const program = tool("CODE_SERVER", "code-server");
    const common = ["--user-data-dir", `${home}/data`, "--extensions-dir", `${home}/extensions`];
    const env = {
      ...process.env,
      HOME: home,
      HISTFILE: "/dev/null",
      SHELL: "/bin/bash",
      PASSWORD: this.password,
      // conda-forge's launcher takes the first node on the PATH, and needs its own.
      PATH: `${path.dirname(program)}:${process.env.PATH ?? ""}`,
      // An empty gallery keeps the editor from looking for a marketplace.
      EXTENSIONS_GALLERY: "{}",
    };
    writeJson(`${home}/data/User/settings.json`, settings);
    // The editor takes its environment from a login shell, which starts with the system's PATH.
    fs.writeFileSync(`${home}/.profile`, `export PATH='${process.env.PATH ?? ""}'\n`);
    installAdapters(home);
    const install = ["--install-extension", path.resolve("flightrec.vsix")];
    execFileSync(program, [...common, ...install], { env, stdio: "pipe" });
    const options = ["--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
    options.push("--builtin-extensions-dir", chooseBuiltins(program, home));
    this.process = spawn(program, [...common, ...options], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.address = addressOf(this.process);
  }

  async open(folder: string): Promise<Editor> {
    this.browser ??= await chromium.launch({
      executablePath: tool("CHROMIUM", "chromium", "chromium-browser"),
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ],
    });
    const page = await this.browser.newPage({ viewport: { width: 1280, height: 760 } });
    page.setDefaultTimeout(PATIENCE);
    await page.goto(`${await this.address}/?folder=${encodeURIComponent(folder)}`);
    await page.locator("input[type=password]").fill(this.password);
    await page.keyboard.press("Enter");
    return new Editor(page);
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    if (this.process.pid && this.process.exitCode === null) {
      process.kill(-this.process.pid, "SIGKILL");
    }
  }
}

export class Editor {
  constructor(readonly page: Page) {}

  /** Waits for it, but no longer than until the extension reports an error. */
  private async shows(wanted: Locator): Promise<void> {
    const error = this.page.locator(".notification-list-item-message", { hasText: "flightrec:" });
    await wanted.or(error).first().waitFor();
    assert.deepEqual(await error.allTextContents(), []);
  }

  async answerTrust(trusted: boolean): Promise<void> {
    await this.page
      .getByRole("button", { name: trusted ? /^Yes, I trust/ : /^No, I don't trust/ })
      .click();
  }

  /** Types into the quick input, which is open or about to be. */
  async answer(title: string, text: string): Promise<void> {
    await this.shows(this.page.locator(".quick-input-title", { hasText: title }));
    await this.page.locator(".quick-input-box input").fill(text);
    await this.page.keyboard.press("Enter");
  }

  /** Tries again if the command did not exist yet, or the editor took the focus meanwhile. */
  async command(name: string): Promise<void> {
    const row = this.page.locator(".quick-input-list .monaco-list-row", { hasText: name }).first();
    const deadline = Date.now() + PATIENCE;
    for (;;) {
      await this.page.keyboard.press("F1");
      await this.page.locator(".quick-input-box input").fill(`>${name}`);
      try {
        await row.click({ timeout: 10_000 });
        return;
      } catch (error) {
        if (Date.now() > deadline) {
          throw error;
        }
        await this.page.keyboard.press("Escape");
      }
    }
  }

  async pickFile(name: string): Promise<void> {
    const row = this.page.locator(".quick-input-list .monaco-list-row", { hasText: name });
    await this.shows(row);
    await row.click();
  }

  async openFile(name: string): Promise<void> {
    await this.command("File: Focus on Files Explorer");
    await this.page.locator(".explorer-item", { hasText: name }).dblclick();
  }

  /** The first link of the log's line that holds `text`. */
  async clickLink(text: string | RegExp): Promise<void> {
    const line = this.page.locator('.monaco-editor:not([data-uri$=".c"]) .view-line', {
      hasText: text,
    });
    await line
      .locator(".detected-link, .detected-link-active")
      .first()
      .click({ modifiers: ["Control"] });
  }

  row(text: string): Locator {
    return this.page.locator(".panel .customview-tree .monaco-list-row", { hasText: text });
  }

  /** Waits for the row to be selected, and for the caret to be on that line of the source. */
  async isAt(row: string, file: string, line: number): Promise<void> {
    await this.shows(this.row(row).and(this.page.locator(".selected")));
    await this.shows(
      this.page.locator(".editor-group-container.active .tab.active", { hasText: file }),
    );
    await this.shows(this.page.locator(".statusbar-item", { hasText: `Ln ${line}, Col` }));
  }

  async hasVariable(name: string, value: string): Promise<void> {
    await this.command("View: Show Run and Debug");
    const shown = new RegExp(`^${name}\\b.*\\b${value}$`);
    await this.shows(this.page.locator(".debug-variables .expression", { hasText: shown }));
  }

  async notified(text: RegExp): Promise<void> {
    const message = this.page.locator(".notification-list-item-message", { hasText: "flightrec:" });
    assert.match(await message.innerText(), text);
    await this.command("Notifications: Clear All Notifications");
    await message.waitFor({ state: "detached" });
  }
}
