"""The value of a --timeout."""

import argparse
from contextlib import suppress

_MAX_SECONDS = 86400


def seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= _MAX_SECONDS:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number above 0 and at most {_MAX_SECONDS}")
