// Finds a Python that can run the server. That need not be the one that has the user's torch.

import { execFile } from "node:child_process";
import * as fs from "node:fs";
import * as path from "node:path";
import { promisify } from "node:util";

/** Keeps the workspace, PYTHONPATH and the user's packages out of the server's imports. */
export const ISOLATED = ["-I", "-S"];

const WINDOWS = process.platform === "win32";
const NAMES = WINDOWS
  ? ["python.exe", "python3.exe", "py.exe"]
  : ["python3", "python", ...[14, 13, 12, 11, 10].map((minor) => `python3.${minor}`)];
const PROBE_MILLISECONDS = 30_000;

interface Probe {
  executable: string;
  canServe: boolean;
  canFix: boolean;
}

function exists(file: string): boolean {
  try {
    // Not `stat`, which fails on the aliases of Python from the Microsoft Store.
    return Boolean(fs.lstatSync(file));
  } catch {
    return false;
  }
}

export function onPath(names = NAMES): string[] {
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter((f) => path.isAbsolute(f));
  const found = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  // On macOS this one is 3.9, or a stub that opens Xcode's installer.
  const usable = (file: string) => process.platform !== "darwin" || file !== "/usr/bin/python3";
  return found.filter(usable).filter(exists);
}

export function inEnvironment(folder: string): string[] {
  const places = WINDOWS ? ["Scripts/python.exe", "python.exe"] : ["bin/python"];
  return places.map((place) => path.join(folder, place)).filter(exists);
}

/**
 * An old conda environment usually belongs to a newer base. With a read-only base it lies in
 * `~/.conda/envs`, so the base is taken from the commands in its history too.
 */
export function inCondaBase(interpreter: string): string[] {
  const beside = path.dirname(interpreter);
  const history = [beside, path.dirname(beside)]
    .map((prefix) => path.join(prefix, "conda-meta", "history"))
    .filter(exists)
    .map((file) => fs.readFileSync(file, "utf8"))
    .join("\n");
  const commands = history.matchAll(/^# cmd: (.+?)[\\/](?:bin|condabin|Scripts|lib)[\\/]/gim);
  const bases = [/^(.+)[\\/]envs[\\/]/.exec(interpreter), ...commands].flatMap(
    (found) => found?.[1] ?? [],
  );
  return [...new Set(bases)].filter((base) => path.isAbsolute(base)).flatMap(inEnvironment);
}

export function isInside(file: string, folder: string): boolean {
  const contains = (outer: string, inner: string) => {
    const relative = path.relative(outer, inner);
    return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
  };
  const real = (name: string) => (fs.existsSync(name) ? fs.realpathSync(name) : name);
  // A virtual environment's `python` links out of it, so its folder is resolved apart.
  const spellings = [file, real(path.dirname(file)), real(file)];
  return spellings.some((name) => contains(folder, name) || contains(real(folder), name));
}

async function probe(python: string, script: string, cwd: string): Promise<Probe | undefined> {
  try {
    const options = { cwd, timeout: PROBE_MILLISECONDS, windowsHide: true };
    const { stdout } = await promisify(execFile)(python, [...ISOLATED, script, "--probe"], options);
    return JSON.parse(stdout) as Probe;
  } catch {
    return undefined;
  }
}

/** The first candidate that the bundled libcst was built for, else the first that is new enough. */
export async function firstToServe(candidates: string[], script: string, cwd: string) {
  let withoutFixes: Probe | undefined;
  for (const candidate of new Set(candidates)) {
    const found = await probe(candidate, script, cwd);
    if (found?.canServe && found.canFix) return found;
    if (found?.canServe) withoutFixes ??= found;
  }
  return withoutFixes;
}
