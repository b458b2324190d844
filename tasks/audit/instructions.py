"""Which CPU extensions a file's machine code really uses."""

import re
import subprocess
from pathlib import Path

# By the compiler's name for each, with instructions that belong to no lesser extension.
_X86 = {
    "sse4.2": r"^(pshufb|pmaddubsw|palignr|pmov[sz]x|pmulld|p?blendv|ptest|round[ps][sd]|pinsr[bdq]"
    r"|pextr[bdq]|pm(in|ax)(s[bd]|u[wd])|pcmp(gt|eq)q|insertps|popcnt|crc32)",
    "avx": r"^v(?!err|erw)\w+ .*%[xyz]mm",
    "f16c": r"^vcvt(ph2ps|ps2ph)",
    "fma": r"^vfn?m(add|sub)",
    "bmi2": r"^(pdep|pext|bzhi|mulx|rorx|s[ah][lr]x) ",
    "avx2": r"^(vp(add|madd|shufb|mov[sz]x)\w* .*%ymm|vpbroadcast|v(insert|extract)i128)",
    "avxvnni": r"^\{vex\} vpdp",
    "avx512f": r"%zmm|%k[0-7]|%[xy]mm(1[6-9]|[23]\d)",
    "avx512vnni": r"^vpdp(bus|wss)d",
    "avx512bf16": r"^(vdpbf16ps|vcvtne2?ps2bf16)",
    "amx-int8": r"^tdpb",
}
_ARM = {
    "dotprod": r"^[su]dot\sv",
    "fp16": r"^f(add|sub|mul|div|mla|madd)\s(v\d+\.[48]h|h\d)",
    "sve": r"\bz\d+\.[bhsdq]\b",
    "i8mm": r"^(s|u|us)mmla\s",
    "sve2": r"^(bsl[12]?n?|[su]m(ul|la)l[bt]|[su]addl[bt]|whilewr|[su]sra|xar)\s[zp]",
    "sme": r"^smstart|\bza\d",
}
_MACHINES = {
    "EM_X86_64": ("objdump", _X86),
    "EM_AARCH64": ("aarch64-conda-linux-gnu-objdump", _ARM),
}

EXTENSIONS = frozenset(_X86 | _ARM)


def code_in(file: Path, machine: str) -> str:
    """Its distinct instructions, one to a line."""
    objdump, _ = _MACHINES[machine]
    options = ["--disassemble", "--no-show-raw-insn", "--no-addresses"]
    listing = subprocess.run([objdump, *options, file], check=True, capture_output=True).stdout
    # Jumps and calls are left out: they end in a symbol's name, and make up most distinct lines.
    lines = {line[1:] for line in listing.splitlines() if line[:1] == b"\t" and line[-1:] != b">"}
    return b"\n".join(lines).decode()


def trusts_the_stack(code: str) -> bool:
    """Whether an AVX register goes to or from the stack by a move that faults if unaligned."""
    return re.search(r"^vmov(ap[sd]|dqa\d*) (?=.*%[yz]mm).*\(%r[sb]p", code, re.M) is not None


def extensions_in(code: str, machine: str) -> set[str]:
    _, signs = _MACHINES[machine]
    return {name for name, sign in signs.items() if re.search(sign, code, re.M)}
