"""Usage: python -m tasks.audit PREFIX [PACKAGE...]"""

import sys
from pathlib import Path

from tasks.audit import Audit

sys.exit("\n".join(Audit(Path(sys.argv[1]).absolute()).faults(sys.argv[2:])) or None)
