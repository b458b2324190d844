"""The command llama-core, also run as python -m selector."""

import argparse
import errno
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from selector.cli import inspect, path, recommend, verify, version
from selector.cli.output import prepare_streams, write
from selector.cli.result import Result
from selector.errors import InputError, LoadError
from selector.probes.install import default_prefix

_COMMANDS = {"verify": verify, "inspect": inspect, "recommend": recommend, "path": path}
_LIMITS = {
    errno.EAGAIN: "ulimit -u",
    errno.EFBIG: "ulimit -f",
    errno.EMFILE: "ulimit -n",
    errno.ENOMEM: "ulimit -v",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="llama-core",
        epilog="Exit status: 0 ok, 1 broken, 2 wrong usage or a bad file, 3 degraded.",
    )
    parser.add_argument(
        "--version", action="store_true", help="print the selector's version, and the core's"
    )
    commands = parser.add_subparsers(dest="command")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.add_argument(
            "--prefix", type=Path, default=default_prefix(), help="the environment to look at"
        )
        module.add_arguments(command)
    return parser


def _fail(message: str, status: int = 2) -> int:
    with suppress(OSError):
        write(sys.stderr, f"llama-core: error: {message}\n")
    return status


def _cause(error: OSError) -> str:
    limit = _LIMITS.get(error.errno or 0)
    return f"{error.strerror}; see `{limit}`." if limit else f"{error.strerror}."


def _print(text: str, status: int) -> int:
    """An answer that does not arrive must not pass for a verdict on the install."""
    try:
        write(sys.stdout, text)
    except OSError as error:
        return _fail(f"standard output cannot be written: {_cause(error)}")
    return status


def _run(arguments: Sequence[str] | None) -> int:
    parser = _parser()
    try:
        args = parser.parse_args(arguments)
    except SystemExit as ending:  # argparse ignores that its help was not written
        raise SystemExit(ending.code or _print("", 0)) from None
    if not args.command and not args.version:
        parser.error("the following arguments are required: command")
    if os.environ.get("LLAMA_CORE_LOG", "").strip().lower() in ("info", "debug"):
        logging.basicConfig(level=logging.INFO, format="llama-core: info: %(message)s")
    result: Result = version.run() if args.version else _COMMANDS[args.command].run(args)
    as_json = not args.version and args.json
    if result.error:
        _fail(result.error)
        if not as_json:
            return result.exit_status
    text = json.dumps(result.data, indent=2) if as_json else "\n".join(result.lines)
    return _print(f"{text}\n", result.exit_status)


def main(arguments: Sequence[str] | None = None) -> int:
    if sys.platform != "win32":  # end quietly on a closed pipe, as other commands do
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        prepare_streams()
        return _run(arguments)
    except (InputError, LoadError) as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        return _fail(f"{error.filename}: {_cause(error)}" if error.filename else _cause(error))
    except MemoryError:
        return _fail("out of memory; see `ulimit -v` and `ulimit -d`.")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        with suppress(OSError):  # a log that was not written changes no status
            write(sys.stderr, "")
