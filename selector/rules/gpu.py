"""Why no GPU ran the graph. The core's loader names the cause; these rules add the fix."""

import re
from collections.abc import Iterator, Sequence

from selector.facts import NVML_ERROR_LIB_RM_VERSION_MISMATCH, Facts, Install, Problem, Trial
from selector.facts.layout import LAYOUT
from selector.findings import Finding, fixes
from selector.rules.libraries import without
from selector.variants import Version, format_version
from selector.variants.cuda import best_cuda_variant, cuda_variants
from selector.variants.cuda import cuda_variants_by_name as all_variants

_REBOOT = "sudo reboot"
_UNSET_ACCELERATOR = "unset LLAMA_CORE_ACCELERATOR"

# The rules of other modules report these, from better evidence.
_ELSEWHERE = ("library-missing", "library-unloadable", "manifest-invalid", "gpu-unused")


def _accelerator(trial: Trial) -> str:
    return trial.inference.accelerator if trial.inference else trial.loader.accelerator


def meets_requirement(facts: Facts, trial: Trial) -> bool:
    used = _accelerator(trial)
    return facts.require in ("", used) or (facts.require == "gpu" and used != "cpu")


def _gpus(facts: Facts, trial: Trial) -> list[tuple[Version, Version]]:
    """The cards that this process can use or, where the loader did not get that far, NVML's."""
    cuda = trial.loader.cuda
    return [
        (cuda, card.capability) for card in trial.loader.cards if cuda
    ] or facts.host.nvidia.gpus


def _switch_cuda(facts: Facts, name: str, cards: Sequence[Version]) -> str:
    """Switch to a CUDA variant, and stay with the system's runtime if that is the choice."""
    system = (facts.install.variant or "").startswith("system_")
    return fixes.switch(facts.install, f"system_{name}" if system else name, cards)


def _switch_away(facts: Facts, variant: str) -> str:
    """Switch accelerators, and drop a variable that would ask for the old one back."""
    switch = fixes.switch(facts.install, variant)
    asked = facts.trial.loader.asked if facts.trial else "auto"
    return switch if asked in ("auto", variant) else f"{_UNSET_ACCELERATOR} && {switch}"


def _better_build(facts: Facts, gpus: list[tuple[Version, Version]]) -> tuple[str, str]:
    """What would use these cards: a sentence, and the command."""
    best = best_cuda_variant(gpus)
    if best and (facts.install.variant or "").endswith(best.name):
        return (
            f"The full {best.name} build serves it.",
            f"./pixiw run build {best.name}, without --cuda-archs; then make this environment anew",
        )
    if best:
        served = [card for driver, card in gpus if best.serves(driver, card)]
        return f"The {best.name} build serves it.", _switch_cuda(facts, best.name, served)
    oldest = cuda_variants()[0]
    advice, for_cuda = "No CUDA build serves it; Vulkan may.", _do_without_gpu(facts)
    if any(oldest.serves(oldest.toolkit, card) for _, card in gpus):
        advice = f"Update the driver to {oldest.first_driver} or later, or use Vulkan."
        for_cuda = f"update NVIDIA's driver to {oldest.first_driver} or later"
    return advice, for_cuda if facts.require == "cuda" else _switch_away(facts, "vulkan")


def _fix_for_place(facts: Facts, has_driver: bool = True) -> tuple[str, str]:
    """Why a process may see no GPU here, and what to do."""
    host = facts.host
    if host.slurm_without_gpu:
        return "This Slurm job asked for no GPU.", "submit the job with --gres=gpu:1"
    if host.container:
        return "This is a container.", "start the container with --gpus all"
    if host.wsl:
        return "This is WSL.", "install NVIDIA's driver in Windows, not in Linux"
    if "NVIDIA" in host.gpu_vendors and has_driver:
        fix = "give this user access to /dev/nvidia*; if nvidia-smi fails for root too, reboot"
        return "An NVIDIA card is on the PCI bus.", fix
    if "NVIDIA" in host.gpu_vendors:
        variant = all_variants().get((facts.install.variant or "").removeprefix("system_"))
        first = (variant and variant.first_driver) or cuda_variants()[0].first_driver
        return "An NVIDIA card is on the PCI bus.", f"install NVIDIA's driver, {first} or later"
    if host.gpu_vendors and facts.require != "cuda":
        return "This host has no NVIDIA card.", _switch_away(facts, "vulkan")
    return "This host has no NVIDIA card.", _do_without_gpu(facts)


def _do_without_gpu(facts: Facts) -> str:
    if facts.require:  # the CPU build would only bring another finding
        return f"run this on a host with such a GPU, or stop requiring {facts.require}"
    return _switch_away(facts, "cpu")


def _runtime_fix(install: Install, library: str) -> str:
    numbers = re.findall(r"\d+", library)
    if not numbers:
        return "set CUDA_HOME to a CUDA toolkit"
    major = numbers[-1]
    # NVIDIA's wheels dropped the suffix with CUDA 13.
    suffix = "-cu12" if major == "12" else ""
    wheels = (f"nvidia-{name}{suffix}=={major}.*" for name in ("cuda-runtime", "cublas"))
    return f"set CUDA_HOME to a CUDA {major} toolkit, or: {fixes.add_from_pypi(install, *wheels)}"


def _explain(facts: Facts, trial: Trial, problem: Problem) -> tuple[str, str]:
    """More evidence for one of the loader's problems, and its fix."""
    install, nvidia = facts.install, facts.host.nvidia
    match problem.code:
        case "cuda-no-driver":
            return _fix_for_place(facts, has_driver=False)
        case "cuda-no-device":
            return _fix_for_place(facts)
        case "cuda-devices-hidden" if facts.host.slurm_without_gpu:
            return _fix_for_place(facts)
        case "cuda-devices-hidden" | "vulkan-devices-hidden":
            return "", f"unset {problem.subject}"
        case "cuda-stub-driver":
            culprit = without(facts, problem.subject)
            return "", culprit[1] if culprit else f"remove {problem.subject} from the library path"
        case "cuda-driver-too-old" | "cuda-card-unsupported":
            gpus = _gpus(facts, trial)
            if trial.loader.accelerator == "cuda":
                return _second_card(facts, gpus)
            advice, fix = _better_build(facts, gpus) if gpus else _fix_for_place(facts)
            return f"The driver is {nvidia.driver}. {advice}" if nvidia.driver else advice, fix
        case "cuda-driver-mismatch":
            return "", _REBOOT
        case "cuda-init-failed" if nvidia.cards and "CUDA_ERROR_UNKNOWN" in problem.message:
            return (
                f"NVML still sees {nvidia.cards[0].name}, as it does after a suspend.",
                "sudo modprobe -r nvidia_uvm && sudo modprobe nvidia_uvm",
            )
        case "cuda-init-failed" if "CUDA_ERROR_SYSTEM_NOT_READY" in problem.message:
            return "", "sudo systemctl start nvidia-fabricmanager"
        case "cuda-init-failed" if "CUDA_ERROR_COMPAT_NOT_SUPPORTED" in problem.message:
            return "", "take cuda-compat's libcuda off the library path"
        case "cuda-runtime-missing":
            return "", _runtime_fix(install, problem.subject)
        case "vulkan-software-only" | "vulkan-no-device" | "vulkan-device-unsupported":
            return "", _vulkan_fix(facts)
        case "metal-no-device":
            return "", _do_without_gpu(facts)
        case "accelerator-not-installed":
            return _some_gpu_build(facts, problem.backend)
    return "", _REBOOT


def _second_card(facts: Facts, gpus: list[tuple[Version, Version]]) -> tuple[str, str]:
    """One card runs and another is skipped."""
    best = best_cuda_variant(gpus)
    if best and all(best.serves(*gpu) for gpu in gpus):
        return _better_build(facts, gpus)
    return "The others are in use.", "set CUDA_VISIBLE_DEVICES to the other cards"


def _vulkan_fix(facts: Facts) -> str:
    vendors = facts.host.gpu_vendors
    if vendors:
        return f"install or update the Vulkan driver for the {' or '.join(vendors)} GPU"
    return _do_without_gpu(facts)


def _some_gpu_build(facts: Facts, wanted: str) -> tuple[str, str]:
    """For an install without the wanted plugin: the build that would run here, if one would."""
    install, host = facts.install, facts.host
    if "metal" in LAYOUT.gpu_backends:
        return "", fixes.switch(install, "metal")
    if wanted == "vulkan":
        return "", fixes.switch(install, "vulkan")
    if host.nvidia.gpus:
        return _better_build(facts, host.nvidia.gpus)
    if wanted == "gpu" and set(host.gpu_vendors) - {"NVIDIA"}:
        return "", fixes.switch(install, "vulkan")
    # A card may be out of sight. The CUDA build then says what hides it.
    if "NVIDIA" in host.gpu_vendors or host.container or host.wsl or host.slurm_without_gpu:
        return "", fixes.switch(install, cuda_variants()[0].name)
    evidence = f"This host has no {'NVIDIA card' if wanted == 'cuda' else 'GPU'}."
    return evidence, _do_without_gpu(facts) if facts.require else _UNSET_ACCELERATOR


def _unused_gpu(facts: Facts, trial: Trial) -> Iterator[Finding]:
    """The CPU build, which nobody chose, beside an NVIDIA driver."""
    install, nvidia = facts.install, facts.host.nvidia
    hidden = facts.host.variables.get("CUDA_VISIBLE_DEVICES", "0")[:1] in ("", "-")
    if install.variant != "cpu" or install.manifest("pin") or hidden:
        return
    if trial.loader.asked != "auto" or install.manifest("plugin", "cuda"):
        return
    if nvidia.failure:
        message = f"the process that asked the NVIDIA driver {nvidia.failure}."
        yield Finding.of("nvidia-driver-unresponsive", message, _REBOOT)
    elif nvidia.nvml_error == NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        message = (
            "the NVIDIA driver's library and its kernel module differ in version "
            "(NVML error 18), as after an update without a reboot."
        )
        yield Finding.of("cuda-driver-mismatch", message, _REBOOT)
    elif nvidia.cuda and nvidia.cards and _accelerator(trial) == "cpu":
        advice, fix = _better_build(facts, nvidia.gpus)
        message = (
            f"this is the CPU build, and {nvidia.cards[0].name} is idle; its driver offers "
            f"CUDA {format_version(nvidia.cuda)}. {advice}"
        )
        yield Finding.of("gpu-unused", message, fix)
    elif seen := [problem for problem in trial.loader.problems if problem.code == "gpu-unused"]:
        fix = fixes.switch(install, cuda_variants()[0].name)
        yield Finding.of("gpu-unused", seen[0].message, fix)


def _unmet_requirement(facts: Facts, trial: Trial) -> Finding:
    asked = trial.loader.asked
    if asked not in ("auto", facts.require):
        return Finding.of(
            "requirement-unmet",
            f"{facts.require} is required, but LLAMA_CORE_ACCELERATOR={asked} is set.",
            _UNSET_ACCELERATOR,
        )
    if facts.install.self_compiled:
        message = f"{facts.require} is required, but that core ran on {_accelerator(trial)}."
        return Finding.of("requirement-unmet", message, "rebuild it with that backend")
    evidence, fix = _some_gpu_build(facts, facts.require)
    message = f"{facts.require} is required, and this install has no such plugin. {evidence}"
    return Finding.of("accelerator-not-installed", message.strip(), fix)


def _lacks_gpu_files(finding: Finding) -> bool:
    if finding.code == "plugin-missing":
        return any(f"libllama-core-{backend}" in finding.message for backend in LAYOUT.gpu_backends)
    return finding.code == "cuda-runtime-missing"


def findings(facts: Facts, trial: Trial, earlier: Sequence[Finding]) -> list[Finding]:
    if any(map(_lacks_gpu_files, earlier)):
        return []
    found = []
    problems = [p for p in trial.loader.problems if p.backend in LAYOUT.gpu_backends]
    for problem in problems:
        if problem.code not in _ELSEWHERE:
            evidence, fix = _explain(facts, trial, problem)
            found.append(Finding.of(problem.code, f"{problem.message} {evidence}".strip(), fix))
    found += _unused_gpu(facts, trial)

    if trial.inference and trial.loader.accelerator not in ("cpu", trial.inference.accelerator):
        message = (
            f"the {trial.loader.accelerator} plugin has a device, "
            f"but {trial.inference.device} ran the graph."
        )
        found.append(Finding.of("gpu-idle", message, "report this, with: llama-core inspect"))
    if facts.model and _accelerator(trial) != "cpu" and set(facts.model.layers) == {"CPU"}:
        message = f"{facts.model.path} does not load whole on the GPU, so it was timed on the CPU."
        fix = "take a smaller model or quantization; llama-server also splits one with the CPU"
        found.append(Finding.of("model-too-large", message, fix))
    if not found and not problems and not meets_requirement(facts, trial):
        found.append(_unmet_requirement(facts, trial))
    return found
