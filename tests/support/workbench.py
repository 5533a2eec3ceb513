"""VS Code as a test uses it: by mouse and keyboard, and through its API to set the scene."""

import contextlib
import json
import re
import socket
import textwrap

from support.tools import PATIENCE_SECONDS, wait_for


class Workbench:
    def __init__(self, page, folder, home):
        self.page = page
        self.folder = folder
        self.home = home

    def api(self, body, *args):
        """Runs the body of an async function of `vscode`, `standIn` and `args`."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE_SECONDS)
            connection.connect(str(self.home / "socket"))
            connection.sendall(json.dumps({"body": body, "args": args}).encode() + b"\n")
            reply = json.load(connection.makefile(encoding="utf-8"))
        assert "error" not in reply, reply["error"]
        return reply.get("result")

    def execute(self, command, *args):
        self.api("await vscode.commands.executeCommand(...args)", command, *args)

    def palette(self, title):
        self.page.locator(".part.titlebar").click(position={"x": 300, "y": 10})  # leave any webview
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(f">{title}")
        self.page.locator(".quick-input-list .monaco-list-row", has_text=title).first.click()

    def trust(self):
        self.page.locator(".statusbar-item", has_text="Restricted Mode").click()
        self.page.get_by_role("button", name=re.compile(r"^Trust\b")).first.click()
        wait_for((self.home / "socket").exists, "the stand-in extension")
        self.reset()

    def reset(self):
        self.page.mouse.move(0, 0)
        self.page.keyboard.press("Escape")
        self.api("""
            await vscode.debug.stopDebugging();
            vscode.debug.removeBreakpoints(vscode.debug.breakpoints);
            for (const terminal of vscode.window.terminals) terminal.dispose();
            await vscode.workspace.saveAll();
        """)
        for command in ("closeAllEditors", "closePanel", "closeSidebar"):
            self.execute(f"workbench.action.{command}")
        self.execute("notifications.clearAll")

    def configure(self, name, value):
        self.api(
            "await vscode.workspace.getConfiguration().update(args[0], args[1] ?? undefined, true)",
            name,
            value,
        )

    @contextlib.contextmanager
    def setting(self, name, value):
        self.configure(name, value)
        try:
            yield
        finally:
            self.configure(name, None)

    def open(self, name, text=None):
        path = self.folder / name
        if text is not None:
            path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        self.api(
            "await vscode.commands.executeCommand('vscode.open', vscode.Uri.file(args[0]))",
            str(path),
        )
        return path

    def text(self):
        return self.api("return vscode.window.activeTextEditor.document.getText()")

    def diagnostics(self, path):
        """The errors and warnings in a file, or in a notebook's cells."""
        return self.api(
            """return vscode.languages.getDiagnostics()
                .filter(([uri]) => uri.fsPath === args[0])
                .flatMap(([, all]) => all)
                .filter((d) => d.severity <= vscode.DiagnosticSeverity.Warning)
                .map(({code, range, message}) =>
                    ({code: code?.value ?? code, line: range.start.line + 1, message}))
            """,
            str(path),
        )

    def status(self, text):
        item = self.page.locator('[id="torchwise.torchwise.status"]', has_text=text)
        item.wait_for()
        return item.get_attribute("aria-label")

    def line(self, code):
        """The visible line that has this code. Monaco shows spaces as U+00A0."""
        pattern = re.compile(r"\s".join(map(re.escape, code.split(" "))))
        return self.page.locator(".view-line:visible", has_text=pattern).first

    def squiggle(self, code, severity="error"):
        """Waits for a squiggle on the line that has this code, and returns a point on it."""

        def point():
            line = self.line(code).bounding_box()
            boxes = self.page.locator(f".squiggly-{severity}").evaluate_all(
                "(all) => all.map((element) => element.getBoundingClientRect().toJSON())"
            )
            for box in boxes:
                middle = box["y"] + box["height"] / 2
                if line and box["width"] and line["y"] < middle < line["y"] + line["height"]:
                    return box["x"] + min(box["width"] / 2, 30), middle

        return wait_for(point, f"a squiggle on `{code}`")

    def hover(self, code, expected, severity="error"):
        """Points at the line's squiggle until its hover has the expected text; returns it all."""
        hover = self.page.locator(".monaco-hover:visible", has_text=expected).first

        def shown():
            x, y = self.squiggle(code, severity)
            self.page.mouse.move(0, 0)
            self.page.mouse.move(x - 2, y)
            self.page.mouse.move(x, y, steps=3)
            self.page.wait_for_timeout(1500)
            return hover.is_visible() and hover.inner_text()

        return wait_for(shown, f"a hover with `{expected}` on `{code}`")

    def offered_fix(self, code, title):
        """Opens the lightbulb on the line's squiggle, and selects the fix with this title."""
        rows = self.page.locator(".action-widget .monaco-list-row")

        def offered():
            self.page.keyboard.press("Escape")
            self.page.mouse.click(*self.squiggle(code))
            self.page.keyboard.press("Control+.")
            self.page.wait_for_timeout(1500)
            return rows.filter(has_text=title).count()

        wait_for(offered, f"the fix `{title}`")
        for _ in range(rows.count()):
            if title in self.page.locator(".action-widget .monaco-list-row.focused").inner_text():
                return
            self.page.keyboard.press("ArrowDown")
        raise AssertionError(f"`{title}` cannot be selected")

    def webview(self, expected):
        """The body of the explanation panel or a preview, once it has the expected text."""
        outer = self.page.frame_locator("iframe.webview:visible:not([src*=notebookRenderer])")
        inner = outer.frame_locator("#active-frame")
        body = inner.locator("body", has_text=expected)
        body.wait_for()
        return body

    def launch(self, program, *, debug, **options):
        """F5 or Ctrl+F5."""
        launch = {"type": "debugpy", "request": "launch", "name": "Test", "program": str(program)}
        assert self.api(
            """standIn.ended = new Promise((go) => vscode.debug.onDidTerminateDebugSession(go));
            return vscode.debug.startDebugging(vscode.workspace.workspaceFolders[0], ...args)""",
            launch | options,
            {"noDebug": not debug},
        )

    def wait_for_launch_to_end(self):
        self.api("await standIn.ended")

    def run_in_terminal(self, command):
        """Types a command in the integrated terminal, and returns its exit status."""
        return self.api(
            """const terminal = vscode.window.terminals.find(({name}) => name === "test")
                ?? vscode.window.createTerminal("test");
            while (!terminal.shellIntegration) await new Promise((go) => setTimeout(go, 100));
            terminal.sendText(args[0]);
            return new Promise((resolve) => vscode.window.onDidEndTerminalShellExecution(
                (end) => end.execution.commandLine.value === args[0] && resolve(end.exitCode)));
            """,
            command,
        )

    def log(self):
        files = (self.home / "data" / "logs").rglob("Torchwise.log")
        return "".join(file.read_text("utf-8") for file in files)
