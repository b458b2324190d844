"""Keeps the user's and the host's name out of a file that is meant to be published."""

import getpass
import os
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

# The fields that can hold a path or a program's own words. The others stay as they are, since a
# user or a host may well be called "nvidia" or "cpu".
_FREE_TEXT = {"detail", "failure", "findings", "variables"}
_CODED = {"code", "severity"}
_GPU_SERIAL = r"(?<=GPU-|MIG-)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def private_words(kit: Path) -> dict[str, str]:
    """Each with what stands in for it."""
    host = socket.gethostname()
    words = {host.partition(".")[0]: "HOST", host: "HOST"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        words[getpass.getuser()] = "USER"
    words[os.path.expanduser("~")] = "~"  # noqa: PTH111 - Path.home() raises for a user without one
    return {word: sign for word, sign in (words | {str(kit): "KIT"}).items() if word.strip("/")}


def anonymous(data: Any, words: Mapping[str, str], is_free_text: bool = False) -> Any:
    if isinstance(data, dict):
        return {
            key: anonymous(value, words, key in _FREE_TEXT or (is_free_text and key not in _CODED))
            for key, value in data.items()
        }
    if isinstance(data, list | tuple):
        return [anonymous(item, words, is_free_text) for item in data]
    if not (isinstance(data, str) and is_free_text):
        return data
    longest_first = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    text = re.sub(rf"(?<![^\W_])({longest_first})(?![^\W_])", lambda word: words[word[0]], data)
    return re.sub(_GPU_SERIAL, "UUID", text)
