const fs = require("node:fs");
const net = require("node:net");
const { parseEnv } = require("node:util");
const vscode = require("vscode");
const { environments, helpers } = require("./interpreters");

const AsyncFunction = (async () => {}).constructor;

/** The real debugpy, wired up as Microsoft's extension does it. */
function registerDebugger(python) {
  // The second is that of the Jupyter extension's "Debug Cell", which reaches debugpy in the kernel.
  for (const type of ["debugpy", "Python Kernel Debug Adapter"]) {
    vscode.debug.registerDebugAdapterDescriptorFactory(type, {
      createDebugAdapterDescriptor: ({ configuration: { connect } }) =>
        connect
          ? new vscode.DebugAdapterServer(connect.port, "127.0.0.1")
          : new vscode.DebugAdapterExecutable(python, ["-m", "debugpy.adapter"]),
    });
  }
  vscode.debug.registerDebugConfigurationProvider("debugpy", {
    resolveDebugConfigurationWithSubstitutedVariables(folder, launch) {
      const fromFile = launch.envFile ? parseEnv(fs.readFileSync(launch.envFile, "utf8")) : {};
      return { python, cwd: folder?.uri.fsPath, ...launch, env: { ...fromFile, ...launch.env } };
    },
  });
}

/** Shows the outputs that the test got from a real kernel, as the Jupyter extension would. */
function registerKernel() {
  const kernel = vscode.notebooks.createNotebookController("test", "jupyter-notebook", "Test");
  const { stderr, error } = vscode.NotebookCellOutputItem;
  return async (index, executionOrder, outputs) => {
    const selection = { id: kernel.id, extension: "ms-python.python" };
    await vscode.commands.executeCommand("notebook.selectKernel", selection);
    const cell = vscode.window.activeNotebookEditor.notebook.cellAt(index);
    const execution = kernel.createNotebookCellExecution(cell);
    execution.start(Date.now());
    execution.executionOrder = executionOrder;
    await execution.clearOutput();
    for (const { text, ename, evalue, traceback } of outputs) {
      const stack = traceback?.join("\n");
      const item = stack ? error({ name: ename, message: evalue, stack }) : stderr(text);
      await execution.appendOutput(new vscode.NotebookCellOutput([item]));
    }
    execution.end(!outputs.some((output) => output.traceback), Date.now());
  };
}

/** Each connection sends `{body, args}` on one line, and gets the function's result. */
function serve(socketPath, helpers) {
  const answer = async (line) => {
    const { body, args } = JSON.parse(line);
    try {
      return {
        result: await new AsyncFunction("vscode", "standIn", "args", body)(vscode, helpers, args),
      };
    } catch (error) {
      return { error: error.stack ?? String(error) };
    }
  };
  fs.rmSync(socketPath, { force: true });
  const server = net.createServer((socket) => {
    const lines = require("node:readline").createInterface({ input: socket });
    lines.once("line", async (line) => socket.end(JSON.stringify(await answer(line))));
  });
  server.listen(socketPath);
}

exports.activate = () => {
  registerDebugger(process.env.STAND_IN_PYTHON);
  serve(process.env.STAND_IN_SOCKET, { showCellOutputs: registerKernel(), ...helpers });
  return { environments };
};
