"""Commands in each shell's own syntax. All of them join commands with &&."""

import re
import shlex
from collections.abc import Sequence

from selector.facts import Shell

# The command that sets a variable, and the one that unsets it.
_VARIABLES: dict[Shell, tuple[str, str]] = {
    "posix": ("export {name}={value}", "unset {name}"),
    "fish": ("set -gx {name} {value}", "set -e {name}"),
    "csh": ("setenv {name} {value}", "unsetenv {name}"),
    # An assignment would take the rest of the && chain for its value.
    "pwsh": ("Set-Item Env:{name} -Value {value}", "Remove-Item Env:{name}"),
}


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
    line = " ".join(_quote(word, shell) for word in words)
    return f"& {line}" if shell == "pwsh" and line.startswith("'") else line


def variable_line(name: str, value: str | None, shell: Shell) -> str:
    setting, unsetting = _VARIABLES[shell]
    if value is None:
        return unsetting.format(name=name)
    # To a PowerShell cmdlet, a bare word that starts with a dash is a parameter.
    quoted = (
        f"'{value}'"
        if shell == "pwsh" and re.fullmatch("-[A-Za-z-]+", value)
        else _quote(value, shell)
    )
    return setting.format(name=name, value=quoted)
