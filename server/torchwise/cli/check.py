"""`torchwise check`: finds mistakes, prints them, and fixes them when asked."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from typing import get_args

from torchwise.catalog import say
from torchwise.check.engine import Result
from torchwise.check.merge import best_fix
from torchwise.cli import checking, excerpt, formats, output
from torchwise.cli.places import with_short_path
from torchwise.cli.progress import Progress
from torchwise.model import Language, Phrase, Severity
from torchwise.settings import SettingsError


def main(argv: list[str]) -> int:
    parser = _parser()
    args = checking.parse(parser, argv)
    if args.diff and args.format != "text":
        parser.error("--diff prints a patch, so it takes no --format")
    args.paths = args.paths or ["."]
    language = output.language(args.lang)
    flags = {"select": args.select, "target-torch": args.target_torch}
    flags["dry-run"] = False if args.no_dry_run else None
    try:
        with (
            Progress(language) as progress,
            checking.engine_for(args, progress, flags, args.ignore) as engine,
        ):
            if args.fix or args.diff:
                from torchwise.check import fixing

                plan = fixing.make_plan(engine, args.unsafe_fixes, may_write=not args.diff)
                result = plan.result if args.diff else fixing.write(engine, plan)
            else:
                result = engine.check()
    except SettingsError as error:
        return output.fail(with_short_path(error.reason), language)

    if args.diff:
        from torchwise.cli import patch

        patch.write(plan.before, plan.after)
        checking.print_notices(result.notices, language)
        output.note(say(Phrase("cli.would-fix", {"count": result.fixed}), language))
    else:
        _print(result, args.format, language)
    if result.failed or result.dry_run_failed:
        return output.BAD_CALL
    remaining = any(finding.severity != "hint" for finding in result.findings)
    return int(remaining or bool(args.diff and result.fixed))


def _parser() -> output.Parser:
    parser = output.Parser(
        "check",
        "Find PyTorch mistakes without running the code.",
        usage="%(prog)s [OPTIONS] [PATH ...] [-- SCRIPT_ARGS]",
    )
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files, folders and notebooks; default: .")
    add("--format", choices=("text", "json", "sarif", "github"), default="text")
    add("--fix", action="store_true", help="apply the fixes that keep what working code does")
    add("--unsafe-fixes", action="store_true", help="with --fix or --diff: the other fixes too")
    add("--diff", action="store_true", help="print the fixes as a patch, and change nothing")
    add("--select", action="append", metavar="CODES", help="codes, families, `default` or `all`")
    add("--ignore", action="append", default=[], metavar="CODES", help="codes or families")
    add("--no-dry-run", action="store_true", help="only the rules, which need no torch")
    add("--target-torch", metavar="VERSION", help="judge APIs by this version of torch")
    return parser


def _print(result: Result, form: str, language: Language) -> None:
    if form == "json":
        output.write_json(formats.as_json(result, language))
    elif form == "sarif":
        output.write_json(formats.as_sarif(result, language))
    elif form == "github":
        for line in formats.as_github(result, language):
            output.write_verbatim(line)
    else:
        colour = output.wants_colour()
        for finding in result.findings:
            output.write(excerpt.render(finding, result.snapshot, language, colour) + "\n")
    sys.stdout.flush()
    checking.print_notices(result.notices, language)
    if form == "text":
        output.write("\n".join(say(line, language) for line in _summary(result)))


def _summary(result: Result) -> Iterator[Phrase]:
    if result.fixed:
        yield Phrase("cli.fixed", {"problems": _counted("problem", result.fixed)})
    counts = Counter(finding.severity for finding in result.findings)
    parts = [_counted(each, counts[each]) for each in get_args(Severity) if counts[each]]
    files = _counted("file", result.files)
    if parts:
        yield Phrase("cli.found", {"found": reduce(_joined, parts), "files": files})
    elif result.partial:
        yield Phrase("check.clean-in-part", {"files": files})
    else:
        yield Phrase("cli.clean", {"files": files})
    if result.dry_run_failed:
        yield Phrase("check.dry-run-failed")
    safe = sum(bool(best_fix(each, unsafe=False)) for each in result.findings)
    fixable = sum(bool(best_fix(each, unsafe=True)) for each in result.findings)
    if safe:
        yield Phrase("cli.fixable", {"count": safe})
    if fixable > safe:
        yield Phrase("cli.fixable-unsafely", {"count": fixable - safe})


def _counted(noun: str, count: int) -> Phrase:
    return Phrase(f"cli.{noun}" if count == 1 else f"cli.{noun}s", {"count": count})


def _joined(first: Phrase, second: Phrase) -> Phrase:
    return Phrase("cli.and", {"first": first, "second": second})
