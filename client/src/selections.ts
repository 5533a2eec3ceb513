// What Microsoft's Python, Python Environments and Jupyter extensions have selected.

import { PVSC_EXTENSION_ID, PythonExtension } from "@vscode/python-extension";
import * as vscode from "vscode";
import type { FolderInterpreter, Kernel } from "./protocol";

const ENVIRONMENTS_ID = "ms-python.vscode-python-envs";

/** The part that we use. Its published types need a newer VS Code than we do. */
interface EnvironmentsApi {
  getEnvironment(
    scope?: vscode.Uri,
  ): Promise<{ execInfo: { run: { executable: string } } } | undefined>;
  getPythonProjects(): readonly { uri: vscode.Uri }[];
  onDidChangeEnvironment: vscode.Event<unknown>;
  onDidChangePythonProjects: vscode.Event<unknown>;
}

export interface Selections {
  selectedInterpreters: FolderInterpreter[];
  kernels: Kernel[];
  knownInterpreters: string[];
}

/** The notebooks for which a kernel was announced: it may be the folder's Python too. */
const withKernel = new WeakSet<vscode.NotebookDocument>();

// Neither runs in Restricted Mode, and either may be absent, disabled or broken.
const pythonApi = () =>
  PythonExtension.api().then(
    (api) => api.environments,
    () => undefined,
  );

/** Under the same condition as Microsoft's debugger, which is what runs the program. */
async function environmentsApi(): Promise<EnvironmentsApi | undefined> {
  if (vscode.workspace.getConfiguration("python").get("useEnvironmentsExtension") === false) return;
  const extension = vscode.extensions.getExtension<EnvironmentsApi | undefined>(ENVIRONMENTS_ID);
  return extension?.activate().then(undefined, () => undefined);
}

async function fromPythonApi(resource?: vscode.Uri): Promise<string | undefined> {
  const api = await pythonApi();
  const active = api?.getActiveEnvironmentPath(resource);
  if (!active || active.id === "DEFAULT_PYTHON") return; // nothing is selected yet
  const resolved = await api?.resolveEnvironment(active);
  return resolved?.executable.uri?.fsPath;
}

async function selectedFor(resource?: vscode.Uri): Promise<string | undefined> {
  const environment = await (await environmentsApi())?.getEnvironment(resource);
  return environment?.execInfo.run.executable ?? fromPythonApi(resource);
}

/** Asked about a notebook without a kernel, the Python extension answers for its folder. */
async function kernelOf(notebook: vscode.NotebookDocument): Promise<string | undefined> {
  const api = await pythonApi();
  const [own, around] = [notebook.uri, vscode.workspace.getWorkspaceFolder(notebook.uri)].map(
    (resource) => api?.getActiveEnvironmentPath(resource).path,
  );
  return own !== around || withKernel.has(notebook) ? fromPythonApi(notebook.uri) : undefined;
}

export async function selections(): Promise<Selections> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const projects = (await environmentsApi())?.getPythonProjects() ?? [];
  const places = new Map([...folders, ...projects].map(({ uri }) => [uri.toString(), uri]));
  const selected = [["", folders[0]?.uri] as const, ...places].map(async ([folder, uri]) => ({
    folder,
    interpreter: await selectedFor(uri).catch(() => undefined),
  }));
  const kernels = vscode.workspace.notebookDocuments.map(async (notebook) => ({
    notebook: notebook.uri.toString(),
    interpreter: await kernelOf(notebook).catch(() => undefined),
  }));
  const known = (await pythonApi())?.known ?? [];
  return {
    selectedInterpreters: await Promise.all(selected),
    kernels: (await Promise.all(kernels)).filter(({ interpreter }) => interpreter),
    knownInterpreters: known.flatMap(({ executable }) => executable.uri?.fsPath ?? []).sort(),
  };
}

/** Calls `listener` whenever `selections` may have changed. */
export function watchSelections(listener: () => void): vscode.Disposable {
  const activeChanged = ({ resource }: { resource?: unknown }) => {
    // For a kernel it is the notebook's URI, though the types know only of folders.
    const named = resource instanceof vscode.Uri ? resource.toString() : undefined;
    const notebook = vscode.workspace.notebookDocuments.find(({ uri }) => uri.toString() === named);
    if (notebook) withKernel.add(notebook);
    listener();
  };
  let subscriptions: (vscode.Disposable | undefined)[] = [];
  const unsubscribe = () => subscriptions.forEach((each) => void each?.dispose());
  const subscribe = async () => {
    const [python, environments] = await Promise.all([pythonApi(), environmentsApi()]);
    unsubscribe();
    subscriptions = [
      python?.onDidChangeActiveEnvironmentPath(activeChanged),
      python?.onDidChangeEnvironments?.(listener),
      environments?.onDidChangeEnvironment(listener),
      environments?.onDidChangePythonProjects(listener),
    ];
    listener();
  };
  void subscribe();
  return vscode.Disposable.from(
    vscode.extensions.onDidChange(subscribe),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("python.useEnvironmentsExtension")) void subscribe();
    }),
    vscode.workspace.onDidOpenNotebookDocument(listener),
    vscode.workspace.onDidCloseNotebookDocument(listener),
    { dispose: unsubscribe },
  );
}

/** The command that lets the user select, where one of the extensions is there. */
export async function selectCommand(): Promise<string | undefined> {
  if (await environmentsApi()) return "python-envs.set";
  return vscode.extensions.getExtension(PVSC_EXTENSION_ID) && "python.setInterpreter";
}
