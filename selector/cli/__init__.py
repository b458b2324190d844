"""The command llama-core, also run as python -m selector."""

import argparse
import io
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from selector.cli import inspect, path, recommend, verify
from selector.cli.result import Result
from selector.errors import InputError, LoadError
from selector.probes.install import default_prefix

_COMMANDS = {"verify": verify, "inspect": inspect, "recommend": recommend, "path": path}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="llama-core",
        epilog="Exit status: 0 ok, 1 broken, 2 wrong usage or a bad file, 3 degraded.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.add_argument(
            "--prefix", type=Path, default=default_prefix(), help="the environment to look at"
        )
        module.add_arguments(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    if sys.platform != "win32":  # end quietly on a closed pipe, as other commands do
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # paths are bytes
    if os.environ.get("LLAMA_CORE_LOG", "").strip().lower() in ("info", "debug"):
        logging.basicConfig(level=logging.INFO, format="llama-core: info: %(message)s")
    try:
        result: Result = _COMMANDS[args.command].run(args)
    except (InputError, LoadError) as error:
        print(f"llama-core: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"llama-core: error: {where}{error.strerror}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    print(json.dumps(result.data, indent=2) if args.json else "\n".join(result.lines))
    return result.exit_status
