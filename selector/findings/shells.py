"""Commands in each shell's own syntax."""

import re
import shlex
import subprocess
from collections.abc import Sequence

from selector.facts import Shell

_POWERSHELLS: tuple[Shell, ...] = ("pwsh", "powershell")

# The command that sets a variable, and the one that unsets it.
_VARIABLES: dict[Shell, tuple[str, str]] = {
    "posix": ("export {name}={value}", "unset {name}"),
    "fish": ("set -gx {name} {value}", "set -e {name}"),
    "csh": ("setenv {name} {value}", "unsetenv {name}"),
    # An assignment would take the rest of the && chain for its value.
    **dict.fromkeys(_POWERSHELLS, ("Set-Item Env:{name} -Value {value}", "Remove-Item Env:{name}")),
}


def _past_cmd(quoted: str) -> str:
    """cmd's quotes hold neither a quote nor a percent sign. Carets hold anything."""
    return re.sub(r'["%^&|<>()]', r"^\g<0>", quoted) if re.search('["%]', quoted[1:-1]) else quoted


def _cmd_line(program: str, *arguments: str) -> str:
    def is_plain(word: str) -> bool:
        return re.fullmatch(r"[\w./:\\-]+", word) is not None

    def quoted(word: str) -> str:
        return _past_cmd('"' + subprocess.list2cmdline([f" {word}"])[2:])  # the space forces quotes

    # cmd itself finds the end of a program's name, and only real quotes keep a space in that.
    name = program if is_plain(program) else '"' + program.replace("%", '"^%"') + '"'
    return " ".join([name, *(word if is_plain(word) else quoted(word) for word in arguments)])


def _quote(word: str, shell: Shell) -> str:
    if shell == "posix" or re.fullmatch(
        r"-{0,2}[A-Za-z][A-Za-z-]*|[./]*[A-Za-z][\w./-]*", word, re.A
    ):
        return shlex.quote(word)
    if shell == "fish":
        return "'" + re.sub(r"[\\']", r"\\\g<0>", word) + "'"
    if shell == "csh":
        return "'" + re.sub(r"[!\n]", r"\\\g<0>", word.replace("'", "'\"'\"'")) + "'"
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"  # it takes curly quotes too


def command_line(words: Sequence[str], shell: Shell) -> str:
    if shell == "cmd":
        return _cmd_line(*words)
    line = " ".join(_quote(word, shell) for word in words)
    return f"& {line}" if shell in _POWERSHELLS and line.startswith("'") else line


def variable_line(name: str, value: str | None, shell: Shell) -> str:
    if shell == "cmd":
        return "set " + _past_cmd(f'"{name}={value or ""}"')
    setting, unsetting = _VARIABLES[shell]
    if value is None:
        return unsetting.format(name=name)
    # To a PowerShell cmdlet, a bare word that starts with a dash is a parameter.
    quoted = (
        f"'{value}'"
        if shell in _POWERSHELLS and re.fullmatch("-[A-Za-z-]+", value)
        else _quote(value, shell)
    )
    return setting.format(name=name, value=quoted)


def folder_removal(folders: Sequence[str], shell: Shell) -> list[Sequence[str]]:
    if shell in _POWERSHELLS:
        return [["Remove-Item", "-Recurse", "-Force", "-LiteralPath", each] for each in folders]
    remove = ["rmdir", "/s", "/q"] if shell == "cmd" else ["rm", "-r"]
    return [[*remove, *folders]] if folders else []


def chained(lines: Sequence[str], shell: Shell) -> str:
    """Each runs only if the one before has succeeded."""
    if shell != "powershell" or len(lines) < 2:  # it has no &&
        return " && ".join(lines)
    return f"{lines[0]}; if ($?) {{ {chained(lines[1:], shell)} }}"
