"""Asks live runs where they stand, through a file that their agents watch."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from torchwise import paths
from torchwise.runtime.launch import reports_folder
from torchwise.runtime.liveness import is_running
from torchwise.runtime.record import LASTING_SECONDS, Run
from torchwise.runtime.reports import is_live, read_run, run_folders

QUESTION_FILE = "question"
POLL_SECONDS = 0.1
# Workers have no record until they answer, so we cannot know whom to wait for.
LEAST_SECONDS = 1.2


def ask_live_runs(
    wanted: Callable[[Run], bool] = lambda _: True, seconds: float = 4.0
) -> list[Run]:
    """Returns the live runs, for `explain_answer`. Each has `seconds` to answer.

    In what comes back, a process that did not answer in time has no `answer`.
    """
    folders = [
        folder
        for folder, changed in run_folders(reports_folder()).items()
        if (run := read_run(folder)) and wanted(run) and is_live(run, changed)
    ]
    runs = _ask(folders, seconds) if folders else []
    answers = (each.answer for run in runs for each in run.processes if each.answer)
    if any(each.kind != "other" and each.seconds < LASTING_SECONDS for each in answers):
        # A healthy loop also waits, briefly. Only a second look tells the two apart.
        time.sleep(LASTING_SECONDS - LEAST_SECONDS / 2)
        runs = _ask(folders, seconds) or runs
    return runs


def _ask(folders: list[Path], seconds: float) -> list[Run]:
    question = os.urandom(8).hex()
    for folder in folders:
        paths.write_own_file(folder / QUESTION_FILE, question.encode())
    deadline = time.monotonic() + seconds
    time.sleep(min(LEAST_SECONDS, seconds))
    while True:
        runs = [run for run in map(read_run, folders) if run]
        living = [each for run in runs for each in run.processes if is_running(each)]
        if time.monotonic() > deadline or all(each.asked == question for each in living):
            return [_answers_to(question, run) for run in runs]
        time.sleep(POLL_SECONDS)


def _answers_to(question: str, run: Run) -> Run:
    current = (
        each if each.asked == question else replace(each, answer=None) for each in run.processes
    )
    return Run(run.id, tuple(current))
