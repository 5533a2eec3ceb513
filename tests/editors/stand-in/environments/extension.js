// As in that extension's api.ts. It keeps its own choices, of which the Python extension's
// `getActiveEnvironmentPath` does not learn, and a project may be any folder or file.

const vscode = require("vscode");

exports.activate = () => {
  const [changed, projectsChanged] = [new vscode.EventEmitter(), new vscode.EventEmitter()];
  const chosen = new Map();
  return {
    getEnvironment: async (scope) => chosen.get(scope?.path),
    async setEnvironment(uri, environment) {
      chosen.set(uri.path, environment);
      changed.fire({ uri, new: environment });
    },
    getPythonProjects: () => [...chosen.keys()].map((path) => ({ uri: vscode.Uri.file(path) })),
    onDidChangeEnvironment: changed.event,
    onDidChangePythonProjects: projectsChanged.event,
  };
};
