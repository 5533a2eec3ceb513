import * as vscode from "vscode";
import type { Middleware } from "vscode-languageclient/node";

interface Asked {
  token: vscode.CancellationToken;
  place: string;
}

function place(): string {
  const editor = vscode.window.activeTextEditor;
  return JSON.stringify([
    editor?.document.uri.toString(),
    editor?.document.version,
    editor?.selection,
  ]);
}

/**
 * A new squiggle makes VS Code ask for the lightbulb, and half a second later it drops a Ctrl+.
 * that still waits for the fix. That menu is opened again, unless the user has moved on.
 */
export function keepingQuickFix(): Middleware["provideCodeActions"] {
  let unanswered: Asked | undefined;
  return async (document, range, context, token, next) => {
    // A hover, a save and a refactoring each ask for one kind.
    if (context.only) return next(document, range, context, token);
    const isByKey = context.triggerKind === vscode.CodeActionTriggerKind.Invoke;
    if (isByKey) unanswered = { token, place: place() };
    const actions = await next(document, range, context, token);
    if (token.isCancellationRequested) return actions;
    const isDropped = !isByKey && unanswered?.token.isCancellationRequested;
    if (isDropped && unanswered?.place === place()) {
      void vscode.commands.executeCommand("editor.action.quickFix");
    }
    if (isByKey || isDropped) unanswered = undefined;
    return actions;
  };
}
