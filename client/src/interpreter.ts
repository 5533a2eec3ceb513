// Which Python the user works with, and which one runs the server.

import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { FolderInterpreter } from "./protocol";
import { firstToServe, inCondaBase, inEnvironment, isInside, onPath } from "./pythons";
import { selectCommand, selections, type Selections } from "./selections";
import { settings } from "./settings";
import { t } from "./strings";

const folders = () => (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);

const mayStart = (python: string) =>
  vscode.workspace.isTrusted || !folders().some((folder) => isInside(python, folder));

type Folder = vscode.WorkspaceFolder | undefined;

function fromSetting(folder: Folder): string | undefined {
  const root = folder?.uri.fsPath ?? os.homedir();
  const value = settings(folder)
    .get("interpreter", "")
    .trim()
    .replace(/^~(?=[\\/])/, () => os.homedir())
    .replaceAll("${workspaceFolder}", () => root);
  if (!value) return undefined;
  const command = value === path.basename(value) ? onPath([value, `${value}.exe`])[0] : undefined;
  const file = command ?? path.resolve(root, value);
  return inEnvironment(file)[0] ?? file;
}

/** The server chooses among these for each file. */
export interface Interpreters extends Selections {
  interpreter?: string;
  folderInterpreters: FolderInterpreter[];
}

export async function interpreters(): Promise<Interpreters> {
  const open = vscode.workspace.workspaceFolders ?? [];
  return {
    interpreter: fromSetting(open[0]),
    folderInterpreters: open.map((folder) => ({
      folder: folder.uri.toString(),
      interpreter: fromSetting(folder),
    })),
    ...(await selections()),
  };
}

export function serverInterpreter(given: Interpreters, script: string) {
  const selected = [given, ...given.folderInterpreters, ...given.selectedInterpreters]
    .flatMap(({ interpreter }) => interpreter ?? [])
    .filter(mayStart);
  const ofProject = folders().flatMap((root) =>
    [".venv", "venv"].map((name) => path.join(root, name)),
  );
  const candidates = [
    ...selected,
    ...ofProject.flatMap(inEnvironment),
    ...onPath(),
    ...selected.flatMap(inCondaBase),
    ...given.knownInterpreters,
  ];
  // pyenv's shims choose a Python by the working directory.
  const cwd = (vscode.workspace.isTrusted && folders().find(fs.existsSync)) || path.dirname(script);
  return firstToServe(candidates.filter(mayStart), script, cwd);
}

function activeFolder(): Folder {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri && vscode.workspace.getWorkspaceFolder(uri);
}

function whereToSave(folder: Folder): vscode.ConfigurationTarget {
  const { Global, Workspace, WorkspaceFolder } = vscode.ConfigurationTarget;
  if (!vscode.workspace.isTrusted || folders().length === 0) return Global;
  return folder && folders().length > 1 ? WorkspaceFolder : Workspace;
}

export async function selectInterpreter(): Promise<void> {
  // A notebook is checked with its kernel's Python.
  if (vscode.window.activeNotebookEditor && vscode.extensions.getExtension("ms-toolsai.jupyter")) {
    return vscode.commands.executeCommand("notebook.selectKernel");
  }
  const folder = activeFolder();
  const command = !fromSetting(folder) && (await selectCommand());
  if (command) return vscode.commands.executeCommand(command);
  const value = await vscode.window.showInputBox({
    prompt: t(
      "The path of the Python that has your torch. Leave it empty to choose automatically.",
    ),
    value: settings(folder).get("interpreter", ""),
    ignoreFocusOut: true,
  });
  if (value !== undefined) await settings(folder).update("interpreter", value, whereToSave(folder));
}
