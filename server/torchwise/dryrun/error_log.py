"""`TORCHWISE_ERROR_LOG` names a file that gets a line for each internal error of a dry run."""

from __future__ import annotations

import os

from torchwise.dryrun.report import Report, Request


def append(request: Request, report: Report) -> None:
    path = os.environ.get("TORCHWISE_ERROR_LOG")
    if path and report.internal_errors:
        with open(path, "a", encoding="utf-8") as log:
            log.writelines(f"{request.entry}: {each}\n" for each in report.internal_errors)
