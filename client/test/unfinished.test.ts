import assert from "node:assert/strict";
import { test } from "node:test";
import { Unfinished } from "../src/capture/unfinished";

function storage() {
  let stored: unknown = [];
  return {
    get: <T>() => stored as T,
    update: (_: string, value: unknown) => Promise.resolve(void (stored = value)),
  };
}

void test("a command that outlives a reload is told from its output, once", () => {
  const kept = storage();
  const before = new Unfinished(kept);
  before.note("python done.py")();
  before.note("TOKEN=secret python a.py");
  assert.doesNotMatch(JSON.stringify(kept.get()), /secret/);

  const after = new Unfinished(kept);
  assert.equal(after.take("python done.pyTraceback"), undefined);
  const found = after.take("TOKEN=secret python a.pyTraceback");
  assert.deepEqual([found?.commandLine, found?.output], ["TOKEN=secret python a.py", "Traceback"]);
  assert.equal(after.take("TOKEN=secret python a.py"), undefined);
});
