import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { after, before, test } from "node:test";
import { type Editor, Server, tool, writeJson } from "./editor";

const SOURCE = fs.readFileSync("test/editor/shop.c", "utf8");
const lineOf = (text: string) => SOURCE.split("\n").findIndex((line) => line.includes(text)) + 1;
const REFUSED = ["shop: refused item 6", "shop.c", lineOf('"refused item %d"')] as const;
const SOLD = lineOf('"sold item %d"');

const home = fs.mkdtempSync(path.join(os.tmpdir(), "flightrec-editor-"));
let server: Server;

before(() => {
  server = new Server(home, {
    "telemetry.telemetryLevel": "off",
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": true,
    "editor.minimap.enabled": false,
    "editor.stickyScroll.enabled": false,
    "extensions.ignoreRecommendations": true,
    "security.workspace.trust.startupPrompt": "always",
    "terminal.integrated.gpuAcceleration": "off",
    "debug.internalConsoleOptions": "neverOpen",
  });
});

after(async () => {
  await server.stop();
  fs.rmSync("out/logs", { recursive: true, force: true });
  fs.cpSync(`${home}/data/logs`, "out/logs", { recursive: true });
  fs.rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

/** A folder with the program, built from a directory that the record's file name leaves out. */
function workspace(name: string, settings: object = {}): string {
  const folder = path.join(home, name);
  fs.mkdirSync(`${folder}/src`, { recursive: true });
  fs.writeFileSync(`${folder}/src/shop.c`, SOURCE);
  writeJson(`${folder}/.vscode/settings.json`, settings);
  execSync("cc -g $(flightrec config --cflags) shop.c $(flightrec config --libs) -o ../shop", {
    cwd: `${folder}/src`,
  });
  return folder;
}

function crash(folder: string): void {
  const commands = ["-nx", "-batch", "-ex", "run", "-ex", "gcore shop.core", "./shop"];
  execFileSync(tool("FLIGHTREC_GDB", "gdb"), commands, { cwd: folder, stdio: "pipe" });
}

function timeOf(folder: string, text: string): string {
  const lines = fs.readFileSync(`${folder}/shop.log`, "utf8").split("\n");
  return (
    lines.find((line) => line.includes(text))?.slice(1, 16) ?? assert.fail(`${text} is not logged`)
  );
}

async function inEditor(
  folder: string,
  trusted: boolean,
  steps: (editor: Editor) => Promise<void>,
) {
  const editor = await server.open(folder);
  try {
    await editor.answerTrust(trusted);
    await steps(editor);
  } catch (error) {
    await editor.page.screenshot({ path: `out/failed-${path.basename(folder)}.png` });
    throw error;
  } finally {
    await editor.page.close();
  }
}

test("with a core", async () => {
  const folder = workspace("shop");
  crash(folder);
  await inEditor(folder, true, async (editor) => {
    const { page } = editor;
    await editor.openFile("shop.log");
    await editor.clickLink("FAIL");
    await editor.pickFile("shop.core");
    await editor.isAt(...REFUSED);
    await editor.command("View: Toggle Primary Side Bar Visibility");
    await page.screenshot({ path: "out/screenshot.png" });

    await editor.row("stock: 0 left of item 6").click();
    await editor.isAt("stock: 0 left of item 6", "shop.c", lineOf("left of item"));

    await editor.clickLink("review");
    const review = "<b>good</b> $(bug) [more](command:noop)";
    await editor.isAt(review, "shop.c", lineOf('"review: %s"'));
    assert.equal(await editor.row(review).locator("b, a[data-href], .codicon-bug").count(), 0);

    await editor.clickLink("closing");
    await editor.isAt("mark", "shop.c", lineOf("flightrec_order()"));

    await editor.clickLink(/an\sold\sline/);
    await editor.notified(/flightrec: .*before.*history/);

    await editor.command("flightrec: Go To Time");
    await editor.answer("Go To Time", timeOf(folder, "sold item 2"));
    await editor.isAt("shop: sold item 2", "shop.c", SOLD);

    await editor.command("Terminal: Create New Terminal");
    await page.locator(".xterm-rows", { hasText: /[$#]/ }).waitFor();
    await page.keyboard.type("grep --color=never FAIL shop.log\n");
    const row = page.locator(".xterm-rows > div", { hasText: "FAIL refused" });
    const box = (await row.boundingBox()) ?? assert.fail("the terminal's row is hidden");
    await page.mouse.move(box.x + 40, box.y + box.height / 2, { steps: 3 });
    await page.getByText("Go to this record").waitFor();
    await page.keyboard.down("Control");
    await page.mouse.click(box.x + 40, box.y + box.height / 2);
    await page.keyboard.up("Control");
    await editor.isAt(...REFUSED);
  });
});

for (const type of ["lldb-dap", "gdb"]) {
  test(`with a live session over ${type}`, async () => {
    // The log is in UTC: the launch configuration has to override this.
    const folder = workspace(type, { "flightrec.timezone": "Asia/Tokyo" });
    const launch = {
      type,
      request: "launch",
      name: "shop",
      program: `${folder}/shop`,
      cwd: folder,
    };
    writeJson(`${folder}/.vscode/launch.json`, {
      configurations: [{ ...launch, timezone: "UTC" }],
    });
    await inEditor(folder, true, async (editor) => {
      const { page } = editor;
      await editor.command("Debug: Start Debugging");
      await page.locator(".debug-call-stack .stack-frame").first().waitFor();
      await editor.command("View: Close All Editors");
      await editor.openFile("shop.log");
      await editor.clickLink("FAIL");
      await editor.isAt(...REFUSED);

      await editor.clickLink("review");
      await editor.isAt("shop: review", "shop.c", lineOf('"review: %s"'));

      await editor.clickLink(/an\sold\sline/);
      await editor.notified(/flightrec: .*before.*history/);

      await page.locator(".debug-toolbar").getByRole("button", { name: "Go To Time" }).click();
      await editor.answer("Go To Time", timeOf(folder, "sold item 4"));
      await editor.isAt("shop: sold item 4", "shop.c", SOLD);

      // Back, which takes a new run, and then forward in that run.
      await editor.row("shop: sold item 4").hover();
      await editor.row("shop: sold item 4").getByRole("button", { name: "Run To Record" }).click();
      await page.getByRole("button", { name: "Run Again" }).click();
      await editor.row("shop: sold item 5").waitFor({ state: "detached" });
      await editor.isAt("shop: sold item 4", "shop.c", SOLD);
      await editor.hasVariable("item", "4");

      await editor.command("flightrec: Run To Record");
      await editor.answer("Run To Record", "12");
      await editor.isAt(...REFUSED);
      await editor.hasVariable("item", "6");

      await editor.command("Debug: Stop");
    });
  });
}

test("an untrusted workspace runs nothing", async () => {
  const folder = workspace("untrusted");
  fs.writeFileSync(`${folder}/shop.log`, "[16:23:26] FAIL\n");
  await inEditor(folder, false, async (editor) => {
    await editor.openFile("shop.log");
    await editor.clickLink("FAIL");
    await editor.notified(/trust this workspace first/);
  });
});

test("the settings choose the logs, the order numbers and the command", async () => {
  const folder = workspace("settings", {
    "flightrec.path": "no-such-flightrec",
    "flightrec.logFilePattern": "**/*.out",
    "flightrec.orderRegex": "#(\\d+)",
  });
  fs.writeFileSync(`${folder}/shop.out`, "ticket #12\n");
  await inEditor(folder, true, async (editor) => {
    await editor.openFile("shop.out");
    await editor.clickLink("ticket");
    await editor.notified(/"no-such-flightrec" is not on the PATH/);
  });
});
