import * as fs from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { t } from "./strings";

/** As a saved file, so that it can be run. It stays out of the user's project. */
export async function openExample(context: vscode.ExtensionContext): Promise<void> {
  const about = t("A CIFAR-10 classifier, moved to 28 x 28 images. One size was not updated.");
  const text = fs
    .readFileSync(context.asAbsolutePath("examples/train.py"), "utf8")
    .replace(/^""".*"""/, () => `"""${about}"""`);
  for (let number = 1; ; number++) {
    const file = path.join(context.globalStorageUri.fsPath, `example-${number}`, "train.py");
    if (!fs.existsSync(file)) {
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, text);
    }
    // A copy that the user has changed is theirs.
    const document = await vscode.workspace.openTextDocument(file);
    if (!document.isDirty && fs.readFileSync(file, "utf8") === text) {
      const options = { viewColumn: vscode.ViewColumn.Beside, preview: false };
      return void (await vscode.window.showTextDocument(document, options));
    }
  }
}
