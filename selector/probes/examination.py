"""What the core finds in a model file, before anything is loaded. See recipes/core/models."""

import json
import os
from ctypes import c_char_p
from functools import partial
from pathlib import Path

from selector.errors import ChildError
from selector.facts import Install
from selector.facts.model import Examination, ModelFault
from selector.probes.child import Child
from selector.probes.libllama import Libllama
from selector.probes.model import check_model_file, does_not_run

_EXAMINE = "llama_core_examine_model"


def _ask_core(install: Install, path: Path) -> Examination | None:
    os.environ["LLAMA_CORE_ACCELERATOR"] = "cpu"
    try:
        core = Libllama(install.library_dir)
    except OSError:
        return None
    if not core.has(_EXAMINE):
        return None
    core.keep_errors()
    core.load_backends()
    found = json.loads(core.call(_EXAMINE, c_char_p, os.fsencode(path)))
    return Examination(found["kind"], found["fault"] and ModelFault.from_json(found["fault"]))


def examine(install: Install, path: Path, seconds: float) -> Examination:
    try:
        found = Child(partial(_ask_core, install, path), seconds).result()
    except ChildError as error:
        found = Examination(None, does_not_run(path, f"the process that read it {error}"))
    if found is None:
        check_model_file(path)
    return found or Examination()
