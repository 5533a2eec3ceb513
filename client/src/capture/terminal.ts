import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { Server } from "../server";
import { isOn } from "../settings";
import { t } from "../strings";
import { onRerun } from "./reruns";
import { Run } from "./run";
import { runsOurTask } from "./task";
import { Unfinished } from "./unfinished";

interface Reading {
  terminal: vscode.Terminal;
  run: Run;
  finished: Promise<void>;
}

type Readings = Map<vscode.TerminalShellExecution, Reading>;

const CTRL_C = "\x03";

async function forward(output: AsyncIterable<string>, run: Run): Promise<void> {
  for await (const text of output) {
    if (isOn("capture.terminal")) run.write(text);
  }
}

const shellOf = ({ creationOptions }: vscode.Terminal) =>
  (creationOptions as vscode.TerminalOptions).shellPath ?? vscode.env.shell;

async function within(seconds: number, condition: () => unknown): Promise<boolean> {
  for (let waited = 0; waited < seconds && !condition(); waited += 0.1) await sleep(100);
  return Boolean(condition());
}

/** In the same terminal, which has the user's environment, unless it has other work by now. */
async function runAgain(
  readings: Readings,
  { terminal, execution }: vscode.TerminalShellExecutionStartEvent,
  commandLine: string,
): Promise<void> {
  if (readings.has(execution)) {
    terminal.sendText(CTRL_C, false);
    if (!(await within(15, () => !readings.has(execution)))) {
      void vscode.window.showWarningMessage(t("The program did not stop. End it, then try again."));
      return;
    }
  }
  const isBusy = [...readings.values()].some((each) => each.terminal === terminal);
  const isFree = !isBusy && vscode.window.terminals.includes(terminal);
  const target = isFree ? terminal : vscode.window.createTerminal({ shellPath: shellOf(terminal) });
  target.show(true);
  await within(5, () => target.shellIntegration);
  if (target.shellIntegration) target.shellIntegration.executeCommand(commandLine);
  else target.sendText(commandLine);
}

/** Reads every command, since a shell script, `make` or `ssh` may be what starts Python. */
export function captureTerminals(server: Server, storage: vscode.Memento): vscode.Disposable {
  const unfinished = new Unfinished(storage);
  const readings: Readings = new Map();

  return vscode.Disposable.from(
    vscode.window.onDidStartTerminalShellExecution((start) => {
      const { terminal, execution } = start;
      if (!isOn("capture.terminal") || runsOurTask(terminal)) return;
      const { value, isTrusted } = execution.commandLine;
      const earlier = isTrusted ? undefined : unfinished.take(value);
      const run = new Run(server, {
        source: "terminal",
        cwd: execution.cwd?.fsPath,
        commandLine: earlier?.commandLine ?? value,
        started: earlier?.started,
        // A line that was only read off the screen must never be run.
        shell: isTrusted ? shellOf(terminal) : undefined,
      });
      run.write(earlier?.output ?? "");
      onRerun(run.id, (commandLine) => runAgain(readings, start, commandLine));
      // `read` gives only what is written after the call, so it must not wait.
      const finished = forward(execution.read(), run).then(unfinished.note(value));
      readings.set(execution, { terminal, run, finished });
    }),
    vscode.window.onDidEndTerminalShellExecution(({ execution, exitCode }) => {
      const reading = readings.get(execution);
      readings.delete(execution);
      void reading?.finished.then(() => reading.run.end(exitCode));
    }),
    vscode.window.onDidCloseTerminal((closed) => {
      for (const [execution, { terminal, run }] of readings) {
        if (terminal === closed && readings.delete(execution)) run.end(undefined);
      }
    }),
  );
}
