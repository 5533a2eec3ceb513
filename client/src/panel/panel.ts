import * as vscode from "vscode";
import { rerun } from "../capture/reruns";
import type { Answer } from "../protocol";
import { isOn, language } from "../settings";
import { t, withoutLinks } from "../strings";
import { LINKED_COMMANDS, render } from "./render";

/** Shows one answer at a time, beside the code. It runs no scripts. */
export class Panel {
  private view?: vscode.WebviewPanel;
  private answer?: Answer;

  constructor(private readonly media: vscode.Uri) {}

  show(answer: Answer): void {
    const view = (this.view ??= this.create());
    const { webview } = view;
    this.answer = answer;
    const stylesheet = webview.asWebviewUri(vscode.Uri.joinPath(this.media, "panel.css"));
    webview.html = render(answer, stylesheet.toString(), webview.cspSource, language());
    view.reveal(undefined, true);
  }

  /** Offers an answer that the user did not ask for. */
  async offer(answer: Answer): Promise<void> {
    const { explanations, removedLock, summary } = answer;
    if (removedLock && this.answer?.explanations.some((each) => each.staleLock === removedLock)) {
      return this.show(answer);
    }
    if (!isOn("notifications") && !removedLock) return;
    const buttons = [explanations.length > 0 && t("Explain"), answer.rerun?.label];
    const { showInformationMessage, showWarningMessage } = vscode.window;
    const notify = removedLock ? showInformationMessage : showWarningMessage;
    const chosen = await notify(withoutLinks(summary), ...(buttons.filter(Boolean) as string[]));
    if (answer.rerun && chosen === answer.rerun.label) await rerun(answer.rerun);
    else if (chosen) this.show(answer);
  }

  dispose(): void {
    this.view?.dispose();
  }

  private create(): vscode.WebviewPanel {
    const view = vscode.window.createWebviewPanel(
      "torchwise.explanation",
      "Torchwise",
      { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
      { enableCommandUris: LINKED_COMMANDS, localResourceRoots: [this.media] },
    );
    view.iconPath = vscode.Uri.joinPath(this.media, "icon.png");
    view.onDidDispose(() => (this.view = this.answer = undefined));
    return view;
  }
}
