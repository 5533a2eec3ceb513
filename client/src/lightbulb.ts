import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { Middleware } from "vscode-languageclient/node";

const IN_TIME_MILLISECONDS = 200; // a later answer may cross the cancellation on its way
const DROPPED_BY_MILLISECONDS = 600;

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
  let lightbulbTimes: number[] = []; // the first and the last since Ctrl+.
  return async (document, range, context, token, next) => {
    // A hover, a save and a refactoring each ask for one kind.
    if (context.only) return next(document, range, context, token);
    if (context.triggerKind !== vscode.CodeActionTriggerKind.Invoke) {
      lightbulbTimes[Math.min(lightbulbTimes.length, 1)] = Date.now();
      return next(document, range, context, token);
    }
    const times: number[] = (lightbulbTimes = []);
    const askedIn = place();
    const actions = await next(document, range, context, token);
    const [first, last = first] = times;
    if (!first || !last || Date.now() < first + IN_TIME_MILLISECONDS) return actions;
    await sleep(Math.max(0, last + DROPPED_BY_MILLISECONDS - Date.now()));
    const cancelled = new Promise((resolve) => token.onCancellationRequested(resolve));
    await Promise.race([cancelled, sleep(DROPPED_BY_MILLISECONDS)]);
    if (token.isCancellationRequested && times === lightbulbTimes && askedIn === place()) {
      void vscode.commands.executeCommand("editor.action.quickFix");
    }
    return actions;
  };
}
