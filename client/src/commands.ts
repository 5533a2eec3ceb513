import * as vscode from "vscode";
import { selectInterpreter } from "./interpreter";
import type { Panel } from "./panel/panel";
import type { Answer } from "./protocol";
import type { Server } from "./server";
import { t } from "./strings";

const saysSomething = (answer: Answer) => answer.explanations.length > 0 || !!answer.unrecognised;

/** The selection, else the last captured failure, else the clipboard. */
async function explainError(server: Server, selection: string): Promise<Answer> {
  if (selection.trim()) {
    // Code may be selected by chance, so a selection without an error in it is passed over.
    const answer = await server.ask("explainText", { text: selection });
    if (saysSomething(answer)) return answer;
  }
  return (await server.ask("lastFailure", {})) ?? explainClipboard(server);
}

async function explainClipboard(server: Server): Promise<Answer> {
  const pasted = await server.ask("explainText", { text: await vscode.env.clipboard.readText() });
  if (saysSomething(pasted)) return pasted;
  const summary = t("There is no error to explain.");
  return { ...pasted, summary, notes: [t("Select or copy a traceback, then try again.")] };
}

function editorSelection(): string {
  const editor = vscode.window.activeTextEditor;
  return editor?.document.getText(editor.selection) ?? "";
}

/** The API cannot read a terminal's selection, except through the clipboard. */
async function terminalSelection(): Promise<string> {
  const { clipboard } = vscode.env;
  const before = await clipboard.readText();
  await clipboard.writeText("");
  try {
    await vscode.commands.executeCommand("workbench.action.terminal.copySelection");
    return await clipboard.readText();
  } finally {
    await clipboard.writeText(before);
  }
}

async function openLocation(uri: string, line: number): Promise<void> {
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
  const text = document.lineAt(Math.max(0, Math.min(line, document.lineCount) - 1));
  const start = text.range.start.translate(0, text.firstNonWhitespaceCharacterIndex);
  const shown = vscode.window.visibleTextEditors.find((editor) => editor.document === document);
  // The link was clicked in the panel, which should stay in sight.
  const { One, Two } = vscode.ViewColumn;
  const besidePanel = vscode.window.tabGroups.activeTabGroup.viewColumn === One ? Two : One;
  await vscode.window.showTextDocument(document, {
    selection: new vscode.Range(start, start),
    viewColumn: shown?.viewColumn ?? besidePanel,
  });
}

export function registerCommands(server: Server, panel: Panel) {
  const show = async (title: string, answer: Promise<Answer>) => {
    const location = vscode.ProgressLocation.Window;
    panel.show(await vscode.window.withProgress({ location, title }, () => answer));
  };
  const commands = {
    explainError: () => show(t("Explain PyTorch error"), explainError(server, editorSelection())),
    explainClipboard: () => show(t("Explain PyTorch error"), explainClipboard(server)),
    explainTerminalSelection: async () =>
      show(t("Explain PyTorch error"), explainError(server, await terminalSelection())),
    whyStuck: () => show(t("Why is my program stuck?"), server.ask("findHangs", {})),
    checkEnvironment: () =>
      show(t("Check my PyTorch installation"), server.ask("examineInterpreter", {})),
    fixAll: async () => {
      const uri = vscode.window.activeTextEditor?.document.uri.toString();
      if (uri && !(await server.ask("applyAllFixes", { uri })).applied) {
        void vscode.window.showInformationMessage(t("There is no safe fix to apply in this file."));
      }
    },
    clearRunProblems: () => server.ask("clearFailures", {}),
    selectInterpreter,
    restartServer: () => server.restart(),
    showLog: () => server.log.show(),
    openLocation,
    showPage: async (code: string) => {
      const { uri } = await server.ask("problemPage", { code });
      await vscode.commands.executeCommand("markdown.showPreviewToSide", vscode.Uri.parse(uri));
    },
  };
  return Object.entries(commands).map(([name, run]) =>
    vscode.commands.registerCommand(`torchwise.${name}`, run),
  );
}
