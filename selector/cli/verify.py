"""Run real inference, and report what was loaded and where it ran."""

import argparse
from pathlib import Path

from selector.cli.result import Result
from selector.cli.seconds import seconds
from selector.errors import InputError
from selector.probes import gathering
from selector.probes.install import probe_install, probe_library
from selector.report.text import report_lines, wants_colour
from selector.rules import judge

_EXIT_STATUS = {"ok": 0, "broken": 1, "degraded": 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--library", type=Path, help="check this libllama, or its folder")
    parser.add_argument("--model", type=Path, help="also run this GGUF file, and time it")
    parser.add_argument(
        "--require",
        type=str.lower,
        metavar="WHERE",
        help="exit 1 unless the graph runs there: gpu, or a backend such as cuda",
    )
    parser.add_argument(
        "--install-only", action="store_true", help="only check that no file is missing"
    )
    parser.add_argument(
        "--skip-import", action="store_true", help="do not try whether llama_cpp imports"
    )
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=gathering.SECONDS,
        metavar="SECONDS",
        help="the trial's deadline (default: %(default)g)",
    )


def run(args: argparse.Namespace) -> Result:
    if args.install_only and (args.model or args.require or args.library):
        raise InputError(
            "--install-only runs nothing: it takes no --model, --require or --library."
        )
    install = probe_library(args.library) if args.library else probe_install(args.prefix)
    if args.install_only:
        facts = gathering.gather_install_only(install)
    else:
        require = gathering.requirement(install, args.require)
        facts = gathering.gather(
            install, require, args.model, args.timeout, with_import=not args.skip_import
        )
    report = judge(facts)
    return Result(
        report.to_json(), report_lines(report, wants_colour()), _EXIT_STATUS[report.status]
    )
