"""A made-up accelerator, whose card works once its kernel module is loaded."""

from selector.findings.fixes import Run
from selector.rules.accelerators import Accelerator
from selector.rules.diagnosis import Remedy

_LOAD_MODULE = Remedy((Run(("sudo", "modprobe", "acme")),))

ACCELERATOR = Accelerator("acme", remedies={"accelerator-no-device": lambda *_: _LOAD_MODULE})
