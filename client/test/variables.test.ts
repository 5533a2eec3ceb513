import assert from "node:assert/strict";
import { test } from "node:test";
import { merged } from "../src/debug/variables";

// In the debug console, Microsoft's extension copies the editor's variables in both spellings.
const own = { PythonPath: "lib", PYTHONPATH: "lib", Path: "bin", unset: null };
const added = { PYTHONPATH: "agent;lib" };

void test("on Windows a launch spells each variable in one way", () => {
  assert.equal(merged([{ PythonPath: "lib" }], "win32").PYTHONPATH, "lib");
  assert.deepEqual(merged([own, added], "win32"), { ...added, PATH: "bin", UNSET: null });
});

void test("elsewhere the case of a name counts", () => {
  assert.deepEqual(merged([own, undefined, added], "linux"), { ...own, ...added });
});
