// Gathers what "Explain PyTorch error" may mean. The server chooses.

import * as vscode from "vscode";
import type { Answer, SourceKind } from "./protocol";
import type { Server } from "./server";

export function editorSelection(): string {
  const editor = vscode.window.activeTextEditor;
  return editor?.document.getText(editor.selection) ?? "";
}

/** The API cannot read a terminal's selection, except through the clipboard. */
export async function terminalSelection(): Promise<string> {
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

export class Explainer {
  private selection = "";
  private held?: { text: string; since: number };

  constructor(private readonly server: Server) {}

  /** Nothing tells when a text was copied, so the clipboard is looked at when a run fails. */
  async noteClipboard(time: number): Promise<void> {
    if (!vscode.window.state.focused) return; // a browser would refuse, with a notification
    const text = await vscode.env.clipboard.readText();
    if (text !== this.held?.text) this.held = { text, since: time };
  }

  /** Without a `selection`, that of the last call is still on offer. */
  async explain(selection = this.selection, source?: SourceKind): Promise<Answer> {
    this.selection = selection;
    const clipboard = await vscode.env.clipboard.readText();
    const clipboardSince = clipboard === this.held?.text ? this.held.since : undefined;
    return this.server.ask("explain", { selection, clipboard, clipboardSince, source });
  }
}
