// Ctrl+F5 shows its traceback to neither the tracker nor the terminal hook, so the agent reports it.

import * as vscode from "vscode";
import type { Server } from "../server";
import { isOn } from "../settings";
import { DEBUG_TYPES } from "./debuggee";
import { merged, type Variables } from "./variables";

const WAIT_MILLISECONDS = 5000; // a slow or broken server must not hold up the launch

/** The launch's PYTHONPATH replaces the terminal's, so what the settings put there is kept. */
function terminalPythonPath(folder: vscode.WorkspaceFolder | undefined): Variables {
  const system = { win32: "windows", darwin: "osx" }[process.platform as string] ?? "linux";
  const configured = vscode.workspace.getConfiguration("terminal.integrated.env");
  const value = merged([configured.get<Variables>(system)]).PYTHONPATH;
  if (!value) return {};
  const PYTHONPATH = value
    .replace(/\$\{workspace(Folder|Root)\}/g, () => folder?.uri.fsPath ?? "")
    .replace(/\$\{env:(\w+)\}/g, (_, name: string) => process.env[name] ?? "");
  return { PYTHONPATH };
}

async function withAgent(
  server: Server,
  folder: vscode.WorkspaceFolder | undefined,
  launch: vscode.DebugConfiguration,
): Promise<vscode.DebugConfiguration> {
  const own = merged([launch.env as Variables | undefined]);
  const inherited = launch.console === "internalConsole" ? {} : terminalPythonPath(folder);
  const env = Object.entries({ ...inherited, ...own }).map(([name, value]) => ({
    name,
    value: value ?? "",
  }));
  // Only VS Code can expand other variables, and a wrong PYTHONPATH would break the program.
  if (!own.PYTHONPATH && inherited.PYTHONPATH?.includes("${")) return launch;
  const added = await server.ask("launchEnvironment", { env });
  return { ...launch, env: merged([own, added.env]) };
}

export function loadAgentInLaunches(server: Server): vscode.Disposable {
  // Providers for "*" run after debugpy's own, which by then has merged `envFile` into `env`.
  return vscode.debug.registerDebugConfigurationProvider("*", {
    resolveDebugConfigurationWithSubstitutedVariables(folder, launch) {
      const applies = DEBUG_TYPES.includes(launch.type) && launch.request === "launch";
      if (!applies || !isOn("capture.agent")) return launch;
      const late = new Promise<never>((_, reject) => {
        setTimeout(reject, WAIT_MILLISECONDS, new Error("The server did not answer in time"));
      });
      return Promise.race([withAgent(server, folder, launch), late]).catch((error) => {
        server.log.warn(`Launching without the agent: ${String(error)}`);
        return launch;
      });
    },
  });
}
