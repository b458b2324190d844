"""Reports as text for people."""

import os
import sys
from collections.abc import Iterable, Mapping

from selector.findings import Finding
from selector.report import Report

_RED, _GREEN, _YELLOW, _CYAN = 31, 32, 33, 36
_COLOURS = {
    "ok": _GREEN,
    "degraded": _YELLOW,
    "broken": _RED,
    "error": _RED,
    "warning": _YELLOW,
    "note": _CYAN,
}
# pixi installs level 1 on every CPU.
_NOT_THE_SPEED = "the speed is in the kernel, which is picked at run time"


def wants_colour() -> bool:
    is_terminal = sys.stdout is not None and sys.stdout.isatty()
    return is_terminal and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def _paint(word: str, colour: bool) -> str:
    return f"\x1b[1;{_COLOURS[word]}m{word}\x1b[0m" if colour and word in _COLOURS else word


def _printable(text: str) -> str:
    """Paths and device names may hold line breaks and escape sequences."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def table(rows: Iterable[tuple[str, object]]) -> list[str]:
    """Aligned lines for the rows that have a value."""
    shown = [(name, _printable(str(value))) for name, value in rows if value]
    width = max((len(name) for name, _ in shown), default=0)
    return [f"  {name:<{width}}  {value}" for name, value in shown]


def finding_lines(findings: Iterable[Finding], colour: bool = False) -> list[str]:
    lines = []
    for finding in findings:
        severity = _paint(finding.severity, colour)
        lines.append(f"{severity}[{finding.code}]: {_printable(finding.message)}")
        # A sentence must not look like something to paste.
        sentence = f"{finding.fix[:1].upper()}{finding.fix[1:]}."
        fix = sentence if finding.fix_is_command is False else finding.fix
        lines.append(f"  fix: {_printable(fix)}")
    return lines


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} on {name}" for name, count in counts.items())


def summary_lines(report: Report, colour: bool = False) -> list[str]:
    selected, model = report.selected, report.model
    rows = [
        ("variant", selected.variant),
        ("level", selected.level and f"x86-64-v{selected.level} ({_NOT_THE_SPEED})"),
        ("kernel", selected.kernel),
        ("device", selected.device),
        ("libraries", report.library_dir if report.version or report.libraries else None),
    ]
    if model:
        speed = (
            f"{model.prompt_tokens_per_second:.1f} tokens/s on the prompt, "
            f"{model.generated_tokens_per_second:.1f} generating"
        )
        rows += [("model", model.path), ("layers", _counts(model.layers)), ("speed", speed)]
    title = " ".join(filter(None, ("llama-core", report.version)))
    return [f"{title}: {_paint(report.status, colour)}", *table(rows)]


def report_lines(report: Report, colour: bool = False) -> list[str]:
    findings = finding_lines(report.findings, colour)
    return summary_lines(report, colour) + (["", *findings] if findings else [])
