"""Notes: nothing is wrong, but the user may want to know."""

from collections.abc import Iterator, Sequence

from selector.facts import Facts, Trial
from selector.findings import Finding, fixes
from selector.variants import all_variants, pin_package


def findings(facts: Facts, trial: Trial, earlier: Sequence[Finding]) -> Iterator[Finding]:
    install, variant = facts.install, facts.install.variant
    level, cpu_level = install.manifest("level"), trial.loader.cpu_level
    if level and cpu_level and level.level > cpu_level:
        yield Finding.of(
            "level-unused",
            f"the install has x86-64-v{level.level}, and this CPU is v{cpu_level}, so the baseline "
            f"libggml-base is in use. The speed is in the kernel, {trial.loader.kernel}.",
            "none is needed",
        )

    if variant is None or install.manifest("pin"):
        return
    # Advice on the variant would contradict a fix that already changes it.
    names = [*all_variants(), *(f"system_{name}" for name in all_variants())]
    switches = tuple(fixes.add(install.manager, pin_package(name)) for name in names)
    if any(finding.fix.endswith(switches) for finding in earlier):
        return
    others = [vendor for vendor in facts.host.gpu_vendors if vendor not in ("NVIDIA", "Apple")]
    if variant not in ("cpu", "metal"):  # on a Mac, the solver always takes Metal
        yield Finding.of(
            "variant-not-pinned",
            f"nothing holds the {variant} build: an update on a host without the GPU replaces it.",
            fixes.switch(install, variant),
        )
    elif others and trial.loader.asked == "auto" and trial.loader.accelerator == "cpu":
        yield Finding.of(
            "vulkan-available",
            f"this host has an {' and an '.join(others)} GPU, which llama-core-vulkan can use.",
            fixes.switch(install, "vulkan"),
        )
