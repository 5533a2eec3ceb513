import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { after, test } from "node:test";
import { firstToServe, inCondaBase, isInside } from "../src/pythons";

const root = fs.mkdtempSync(path.join(os.tmpdir(), "torchwise 测试 "));
const posix = { skip: process.platform === "win32" && "the stand-ins are shell scripts" };
after(() => fs.rmSync(root, { recursive: true }));

function python(name: string, canServe = true, canFix = true): string {
  const executable = path.join(root, name);
  const answer = JSON.stringify({ executable, canServe, canFix });
  fs.mkdirSync(path.dirname(executable), { recursive: true });
  fs.writeFileSync(executable, `#!/bin/sh\necho '${answer}'\n`, { mode: 0o755 });
  return executable;
}

void test("missing and old interpreters are passed over", posix, async () => {
  const [old, unbuilt, good] = [python("a", false), python("b", true, false), python("c")];
  const first = async (...all: string[]) => (await firstToServe(all, "start.py", root))?.executable;
  assert.equal(await first(path.join(root, "gone"), old, unbuilt, good), good);
  assert.equal(await first(old, unbuilt), unbuilt);
  assert.equal(await first(old), undefined);
});

void test("a conda environment leads to its base", posix, () => {
  const base = python("conda/bin/python");
  assert.deepEqual(inCondaBase(python("conda/envs/old/bin/python")), [base]);
});

void test("so does one in ~/.conda/envs, whose base is read-only", posix, () => {
  const [base, old] = [python("opt/my conda/bin/python"), python(".conda/envs/old/bin/python")];
  const meta = path.join(root, ".conda/envs/old/conda-meta");
  const command = `${path.dirname(base)}/conda create -p /usr/lib/old python=3.8`;
  fs.mkdirSync(meta);
  fs.writeFileSync(path.join(meta, "history"), `==> 2024-01-01 00:00:00 <==\n# cmd: ${command}\n`);
  assert.deepEqual(inCondaBase(old), [base]);
});

void test("links into and out of a workspace count as inside it", posix, () => {
  const workspace = path.join(root, "project");
  const [inside, outside] = [python("project/bin/python"), python("project2/python")];
  fs.symlinkSync(outside, path.join(workspace, "out"));
  fs.symlinkSync(inside, path.join(root, "in"));
  assert.ok(isInside(path.join(workspace, "out"), workspace));
  assert.ok(isInside(path.join(root, "in"), workspace));
  assert.ok(!isInside(outside, workspace));
});
