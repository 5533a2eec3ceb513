// The Python extension's `environments`, as in its environmentApi.ts and configSettings.ts.

const fs = require("node:fs");
const vscode = require("vscode");

const [activeChanged, knownChanged] = [new vscode.EventEmitter(), new vscode.EventEmitter()];
const kernels = new Map(); // by a notebook's path; the Jupyter extension supplies these
let selected, globalPython;

const environment = (path) => ({ id: path, path, executable: { uri: vscode.Uri.file(path) } });

/** Where the user has selected nothing: an environment in the folder, else a global Python. */
function automatic(uri) {
  const folder = uri && vscode.workspace.getWorkspaceFolder(uri);
  const own = folder && `${folder.uri.fsPath}/.venv/bin/python`;
  return own && fs.existsSync(own) ? own : globalPython;
}

exports.environments = {
  getActiveEnvironmentPath(resource) {
    const uri = resource?.uri ?? resource;
    const path = kernels.get(uri?.path) || selected || automatic(uri);
    return path ? { id: path, path } : { id: "DEFAULT_PYTHON", path: "python" };
  },
  resolveEnvironment: async ({ path }) => (fs.existsSync(path) ? environment(path) : undefined),
  known: [],
  onDidChangeActiveEnvironmentPath: activeChanged.event,
  onDidChangeEnvironments: knownChanged.event,
};

exports.helpers = {
  selectInterpreter: (path) => activeChanged.fire({ path: (selected = path) }),
  findGlobalPython: (path) => activeChanged.fire({ path: (globalPython = path) }),
  selectKernel(notebook, path) {
    kernels.set(notebook, path);
    activeChanged.fire({ path, resource: vscode.Uri.file(notebook) });
  },
};
