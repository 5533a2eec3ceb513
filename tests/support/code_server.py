"""Runs code-server on the loopback address, with the built extension, and opens it in Chromium."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import zipfile
from urllib.parse import quote

from playwright.sync_api import sync_playwright

from support import tools
from support.workbench import Workbench

SETTINGS = {
    "chat.disableAIFeatures": True,
    "debug.openDebug": "neverOpen",
    "editor.minimap.enabled": False,
    "editor.stickyScroll.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "files.hotExit": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.defaultProfile.linux": "bash",
    "terminal.integrated.enablePersistentSessions": False,
    "terminal.integrated.gpuAcceleration": "off",
    "update.mode": "none",
    "workbench.enableExperiments": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
}
OFFLINE = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def launcher():
    program = tools.editor("code-server")
    # conda-forge's wrapper would take the `node` on PATH, which may be too old.
    entry = program.parent.parent / "share/code-server/out/node/entry.js"
    return [program.with_name("node"), entry] if entry.exists() else [program]


def packed_stand_ins(into):
    for manifest in (tools.ROOT / "tests" / "editors" / "stand-in").rglob("package.json"):
        with zipfile.ZipFile(path := into / f"{manifest.parent.name}.vsix", "w") as archive:
            for file in manifest.parent.glob("*.js*"):
                archive.write(file, f"extension/{file.name}")
        yield path


@contextlib.contextmanager
def serve(home, path, settings):
    """Yields the server's address."""
    command = [*launcher(), "--user-data-dir", home / "data", "--extensions-dir", home / "added"]
    command += ["--disable-telemetry", "--disable-update-check"]
    environment = os.environ | {
        "EXTENSIONS_GALLERY": "{}",
        "HOME": str(home),
        "PATH": path,
        "SHELL": "/bin/bash",
        "STAND_IN_PYTHON": sys.executable,
        "STAND_IN_SOCKET": str(home / "socket"),
        "XDG_CONFIG_HOME": str(home / "config"),
        "XDG_DATA_HOME": str(home / "share"),
    }
    # Extensions get the environment of a login shell, and /etc/profile resets PATH.
    (home / ".profile").write_text(f"export PATH={shlex.quote(path)}\n")
    (home / "data" / "User").mkdir(parents=True)
    (home / "data" / "User" / "settings.json").write_text(json.dumps(SETTINGS | settings))
    extensions = (tools.built_vsix(), *packed_stand_ins(home))
    tools.run(*command, *(f"--install-extension={file}" for file in extensions), env=environment)

    command += ["--bind-addr=127.0.0.1:0", "--auth=none", "--disable-proxy", "--ignore-last-opened"]
    log = home / "code-server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        listening = re.compile(r"listening on http://(127\.0\.0\.1:\d+)")
        yield tools.wait_for(lambda: listening.search(log.read_text()), "code-server")[1]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def open_workbench(home, first_file, *, folders=(), path=None, settings=None, **page_options):
    """Opens the file's folder, or `folders` together, in Restricted Mode as on a first visit."""
    chromium = tools.editor("chromium")
    with (
        serve(home, path or tools.path_with_torchwise(), settings or {}) as address,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        page = browser.new_page(
            permissions=["clipboard-read", "clipboard-write"],
            **{"viewport": {"width": 1400, "height": 900}, **page_options},
        )
        page.set_default_timeout(tools.PATIENCE_SECONDS * 1000)
        payload = json.dumps([["openFile", f"vscode-remote://{address}{first_file}"]])
        folder = first_file.parent
        opened = f"folder={quote(str(folder))}"
        if folders:
            file = home / "several.code-workspace"
            file.write_text(json.dumps({"folders": [{"path": str(each)} for each in folders]}))
            opened = f"workspace={quote(str(file))}"
        page.goto(f"http://{address}/?{opened}&payload={quote(payload)}")
        yield Workbench(page, folder, home)
