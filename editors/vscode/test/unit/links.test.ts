import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { findLinks } from "../../src/links";

interface Manifest {
  contributes: { configuration: { properties: { "flightrec.orderRegex": { default: string } } } };
}
const manifest = JSON.parse(readFileSync("package.json", "utf8")) as Manifest;
const ORDERS = new RegExp(
  manifest.contributes.configuration.properties["flightrec.orderRegex"].default,
  "g",
);

const underlined = (line: string) =>
  findLinks(line, ORDERS).map((link) => line.slice(link.start, link.end));
const queries = (line: string, orders = ORDERS) =>
  findLinks(line, orders).map((link) => link.query);

for (const time of [
  "16:23:26",
  "16:23:26.897992",
  "4:23 PM",
  "2026-04-29 16:23:26,897",
  "2026-04-29T16:23:26.897992113Z",
  "2026-04-29T16:23:26+05:30",
  "20260429T162326Z",
  "Apr  9 16:23:26",
  "29/Apr/2026:16:23:26 -0700",
  "I0429 16:23:26.897992",
  "Wed Apr 29 16:23:26 CEST 2026",
  "1777479806.897992",
  "1777479806897",
]) {
  test(`${time} is one link`, () => {
    assert.deepEqual(underlined(`[${time}] fail x=2.08741e+09`), [time]);
  });
}

test("addresses, ratios and source lines are no links", () => {
  assert.deepEqual(
    underlined("10.0.0.1:8080 main.c:12:34 ratio 3:10 at 0x1777479806 00:11:22:33:44:55"),
    [],
  );
});

test("a line's own time brings the line along, and a later one stands alone", () => {
  const line = "16:23:26.1 retry at 16:24:00";
  assert.deepEqual(queries(line), [
    { verb: "goto", operand: line },
    { verb: "wallclock", operand: "16:24:00" },
  ]);
});

test("a time is never taken for an order number, nor overruled by one", () => {
  assert.deepEqual(queries("1777479806"), [{ verb: "wallclock", operand: "1777479806" }]);
  assert.deepEqual(queries("16:23:26 order=1,234 done"), [
    { verb: "wallclock", operand: "16:23:26" },
    { verb: "goto", operand: "1234" },
  ]);
  assert.deepEqual(queries("order=1777479806"), [{ verb: "goto", operand: "1777479806" }]);
});

test("the lines of a dump are links, notes too", () => {
  assert.deepEqual(queries("[41 0.001414] net: sent"), [{ verb: "goto", operand: "41" }]);
  assert.deepEqual(queries("[41.2 0.001414] recorder: note"), [{ verb: "goto", operand: "41.2" }]);
});

test("a user's pattern gives its group, or its whole match, if that is a number", () => {
  assert.deepEqual(queries("seq#77 seq#x", /seq#(\w+)/g), [{ verb: "goto", operand: "77" }]);
  assert.deepEqual(queries("<78>", /(?<=<)\d*/g), [{ verb: "goto", operand: "78" }]);
});

test("a line of megabytes still fits on a command line", () => {
  const [query] = queries(`16:23:26 ${"x".repeat(5_000_000)}`);
  assert.equal(query?.operand.length, 4000);
});
