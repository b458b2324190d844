"""Writes to standard streams that may be closed, full, or of a narrow encoding."""

import codecs
import errno
import io
import os
import sys
from contextlib import suppress
from typing import TextIO

_ERRORS = "llama-core"


def _byte_or_escape(error: UnicodeError) -> tuple[str | bytes, int]:
    """A path's bytes that are no text stay as they are. Other characters are escaped."""
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)


def prepare_streams() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:  # or the next file that we open would take its number
            os.open(os.devnull, os.O_RDONLY)
    codecs.register_error(_ERRORS, _byte_or_escape)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=_ERRORS)


def write_paths_as_they_are() -> None:
    """For output that a program opens: an escaped path would name another file."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=sys.getfilesystemencoding(), errors=_ERRORS)


def write(stream: TextIO | None, text: str) -> None:
    """Raises OSError unless all that the stream has been given is delivered."""
    if stream is None or stream.closed:
        raise OSError(errno.EBADF, "it is closed")
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        with suppress(OSError):
            stream.close()  # or Python tries again at exit, and changes the status
        raise
