import assert from "node:assert/strict";
import { renameSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { dialectOf } from "../../src/adapters";
import { bestMatches } from "../../src/paths";
import { locate, zoneWords } from "../../src/reader";
import { parseRecords } from "../../src/records";
import { SessionReader } from "../../src/session";
import { MissingCommandError, runFlightrec } from "../../src/shell";
import { visible, withoutLinks } from "../../src/text";

const json = (order: number | bigint, suborder = 0) =>
  `{"order": ${String(order)}, "suborder": ${suborder}, "pid": 7, "message": "\\"order\\": 1"}\n`;

/** A session that keeps what it is sent, and writes `answer(command)` to the command's -o file. */
function scriptedSession(type: string, answer: (command: string) => string | Error) {
  const sent: string[] = [];
  const customRequest = (_: string, args: object) => {
    const { expression } = args as { expression: string };
    sent.push(expression);
    const text = answer(expression);
    if (text instanceof Error) {
      return Promise.resolve({ result: `(lldb) ${expression}\nerror: ${text.message}\n` });
    }
    writeFileSync(/ -o "(.*)"$/.exec(expression)?.[1] ?? "", text);
    return Promise.resolve({ result: "" });
  };
  const dialect = dialectOf({ type });
  assert.ok(dialect);
  return {
    sent,
    reader: new SessionReader({ name: "test", customRequest }, dialect, "flightrec", undefined),
  };
}

test("order numbers keep every digit, and notes their suborder", () => {
  const records = parseRecords(json(2n ** 63n + 1n) + json(41, 2));
  assert.deepEqual(
    records.map((record) => record.order),
    ["9223372036854775809", "41.2"],
  );
});

for (const [type, start] of [
  ["lldb-dap", "`fr goto"],
  ["lldb", "fr goto"],
  ["cppdbg", "-exec fr-goto"],
  ["gdb", "fr-goto"],
] as const) {
  test(`${type} gets a log's text only as base64`, async () => {
    const operand = "16:23:26 `1+1` \"a\" 'b' $x \\\n--run é";
    const { sent, reader } = scriptedSession(type, () => json(5));
    await locate(reader, { verb: "goto", operand }, []);
    const parts = /^(.*) --base64 ([A-Za-z0-9+/=]+) --format json -o "[\w /.-]+"$/.exec(
      sent[0] ?? "",
    );
    assert.equal(parts?.[1], start);
    assert.equal(Buffer.from(parts[2] ?? "", "base64").toString(), operand);
  });
}

test("the record is once among its neighbours", async () => {
  const { reader } = scriptedSession("gdb", (command) =>
    command.includes("--until")
      ? json(4) + json(5)
      : json(5) + (command.includes("--since") ? json(9) : ""),
  );
  const place = await locate(reader, { verb: "goto", operand: "5" }, []);
  assert.deepEqual(
    place.neighbours.map((record) => record.order),
    ["4", "5", "9"],
  );
  assert.equal(place.neighbours[1], place.record);
});

test("a failure is found even where the adapter reports success", async () => {
  const { reader } = scriptedSession("lldb-dap", () => new Error("that is 3 h after the history"));
  await assert.rejects(reader.ask("goto", []), { message: "that is 3 h after the history" });
});

test("a run is awaited where the adapter answers as soon as it starts", async () => {
  const customRequest = (_: string, args: object) => {
    const [, file = "", report = ""] =
      / -o "(.*)"', '(.*)'\)$/.exec((args as { expression: string }).expression) ?? [];
    writeFileSync(`${report}.running`, "flightrec: this run went differently\n");
    setTimeout(() => {
      writeFileSync(file, json(5));
      renameSync(`${report}.running`, report);
    }, 60);
    return Promise.resolve({ result: "result-class: running" });
  };
  const dialect = dialectOf({ type: "cppdbg" });
  assert.ok(dialect);
  const reader = new SessionReader(
    { name: "test", customRequest },
    dialect,
    "flightrec",
    undefined,
  );
  const { records, notes } = await reader.ask("goto", ["5", "--run"]);
  assert.deepEqual([records[0]?.order, notes], ["5", ["this run went differently"]]);
});

test("other debuggers' sessions are left alone", () => {
  assert.equal(dialectOf({ type: "debugpy" }), undefined);
});

test("a zone from a workspace's settings cannot carry a command", () => {
  assert.deepEqual(zoneWords("Etc/GMT+5"), ["--timezone", "Etc/GMT+5"]);
  assert.deepEqual(zoneWords(""), []);
  for (const zone of ["`1+1`", "UTC --run", "UTC\nquit", 5]) {
    assert.throws(() => zoneWords(zone), /is no time zone/);
  }
});

test("a missing command says how to mend that", async () => {
  await assert.rejects(
    runFlightrec("no-such-flightrec", []),
    (error) =>
      error instanceof MissingCommandError &&
      /not on the PATH.*flightrec\.path/.test(error.message),
  );
});

test("recorded text makes no link and no second line", () => {
  assert.equal(visible("a\nb\x1b[0m\u202e"), "a\\nb\\x1b[0m\\u202e");
  assert.equal(withoutLinks("[here](command:x)"), "[here] (command:x)");
});

test("of several files of one name, the one in the recorded directory wins", () => {
  const files = ["/w/net/io.c", "/w/disk/io.c"];
  assert.deepEqual(bestMatches("/build/src/net/io.c", files), ["/w/net/io.c"]);
  assert.deepEqual(bestMatches("io.c", files), ["/w/disk/io.c", "/w/net/io.c"]);
  assert.deepEqual(bestMatches("i_.c", files), []);
});
