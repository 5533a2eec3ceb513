import * as path from "node:path";
import * as vscode from "vscode";
import type { Server } from "../server";
import { isOn } from "../settings";
import { Run } from "./run";

const ERROR = "application/vnd.code.notebook.error";
const STDERR = "application/vnd.code.notebook.stderr";
const NEWLINE = 10;

/** What the Jupyter extension notes on a cell of the interactive window: where it came from. */
interface InteractiveMetadata {
  interactive?: { uristring: string; lineIndex: number; originalSource: string };
}

const itemsOf = (cell: vscode.NotebookCell, mime: string) =>
  cell.outputs.flatMap(({ items }) => items).filter((item) => item.mime === mime);

function traceback({ data }: vscode.NotebookCellOutputItem): string {
  try {
    const { name, message, stack } = JSON.parse(Buffer.from(data).toString()) as Error;
    return `\n${stack || `${name}: ${message}`}\n`;
  } catch {
    return "";
  }
}

/** One execution of a cell. Warnings go out as they come, since a cell may train for hours. */
class CellRun {
  private readonly run: Run;
  private sentBytes = 0;

  constructor(
    server: Server,
    private readonly cell: vscode.NotebookCell,
  ) {
    const { uri } = cell.notebook;
    const cwd = uri.scheme === "file" ? path.dirname(uri.fsPath) : undefined;
    const { interactive } = cell.metadata as InteractiveMetadata;
    this.run = new Run(server, {
      source: "notebook",
      cell: cell.document.uri.toString(),
      executionCount: cell.executionSummary?.executionOrder,
      cwd,
      file: interactive?.uristring,
      line: interactive && interactive.lineIndex + 1,
      text: interactive?.originalSource,
    });
  }

  /** Whole lines only: Jupyter rewrites the last one while a progress bar moves. */
  sendNewStderr(): void {
    const stderr = Buffer.concat(itemsOf(this.cell, STDERR).map(({ data }) => data));
    const end = stderr.lastIndexOf(NEWLINE) + 1;
    if (end < this.sentBytes) this.sentBytes = 0; // the cell cleared its output
    this.run.write(stderr.toString("utf8", this.sentBytes, end));
    this.sentBytes = end;
  }

  end(success: boolean | undefined): void {
    this.sendNewStderr();
    for (const error of itemsOf(this.cell, ERROR)) this.run.write(traceback(error));
    this.run.end(success === undefined ? undefined : Number(!success));
  }
}

export function captureNotebooks(server: Server): vscode.Disposable {
  const running = new WeakMap<vscode.NotebookCell, CellRun>();

  return vscode.workspace.onDidChangeNotebookDocument(({ cellChanges }) => {
    if (!isOn("capture.notebook")) return;
    for (const { cell, outputs, executionSummary: summary } of cellChanges) {
      if (cell.document.languageId !== "python") continue;
      const ended = summary?.success !== undefined || summary?.timing?.endTime !== undefined;
      // The server must hear of the start, while the cell still has the text that runs.
      const began =
        summary?.executionOrder !== undefined || (outputs && itemsOf(cell, STDERR).length > 0);
      if (ended) {
        (running.get(cell) ?? new CellRun(server, cell)).end(summary.success);
        running.delete(cell);
      } else if (running.has(cell) || began) {
        const run = running.get(cell) ?? new CellRun(server, cell);
        running.set(cell, run);
        if (outputs) run.sendNewStderr();
      }
    }
  });
}
