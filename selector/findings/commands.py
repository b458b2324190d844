"""Words a fix: as commands of the tool that made the environment or, if it has none, a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from selector.facts import Assumption, Install, Manager, Shell
from selector.facts.layout import LAYOUT
from selector.findings import fixes
from selector.findings.shells import chained, command_line, folder_removal, variable_line
from selector.variants import Version, format_version, pin_package, variant_named

Command = Sequence[str]

_PIXI_WITH_RICH_PLATFORMS = (0, 71)  # which took the place of system-requirements


@dataclass(frozen=True)
class Wording:
    text: str
    is_command: bool


class _NoCommandError(Exception):
    """Nothing that the user could paste does this step."""


def _channels(manager: Manager) -> list[str]:
    names = dict.fromkeys(filter(None, (manager.channel, "conda-forge")))
    return [word for name in names for word in ("-c", name)]


def _command(manager: Manager, verb: str, *arguments: str) -> Command:
    return [*manager.name.split("-"), *verb.split(), *manager.target, *arguments]


def _build(clone: Path, variant: str, options: Sequence[str] = ()) -> Command:
    known = variant_named(variant)
    names = [known.name if known else variant] if variant else []
    return [f"{clone}/pixiw", "run", "build", *names, *options]


def _install(manager: Manager, spec: str) -> Command:
    if manager.name.startswith("pixi"):
        return _command(manager, "add", spec)
    return _command(manager, "install", *_channels(manager), spec)


def _remove(manager: Manager, *packages: str) -> Command:
    # --force leaves the package's dependencies, which the next command needs again.
    force = [] if manager.name.startswith("pixi") else ["--force"]
    return _command(manager, "remove", *force, *packages)


def _pip(install: Install, *arguments: str) -> Command:
    return [str(install.prefix / LAYOUT.python), "-m", "pip", *arguments]


def _is_out_of_reach(manager: Manager, package: str) -> bool:
    """Whether the channel lacks it, and we do not know how that channel is built."""
    return not manager.clone and bool(manager.offered) and package not in (manager.offered or ())


def _add(manager: Manager, package: str) -> list[Command]:
    if _is_out_of_reach(manager, package):
        raise _NoCommandError
    if manager.uses_channel and manager.name != "pip":
        return [_install(manager, package)]
    if not manager.channel or manager.name == "pixi-global":
        raise _NoCommandError
    if manager.name == "pixi":
        channel = _command(manager, "workspace channel add", "--prepend", manager.channel)
        return [channel, _install(manager, package)]
    if manager.name != "pip":
        return [_install(manager, package)]
    if not manager.creator:
        raise _NoCommandError
    # pip has no native core to give, so this makes an environment that has.
    return [[manager.creator, "create", "--name", "llama", *_channels(manager), package]]


def _build_if_absent(
    manager: Manager, package: str, variant: str = "", options: Sequence[str] = ()
) -> list[Command]:
    clone, offered = manager.clone, manager.offered or ()
    return [_build(clone, variant, options)] if clone and package not in offered else []


def _in_the_way(manager: Manager, step: fixes.Switch) -> list[Assumption]:
    """pixi would refuse the pin for a driver that its manifest states, whatever the host has."""
    name, floor = step.needs or ("", (0, 0))
    return [each for each in manager.assumptions if each.name == name and each.version < floor]


def _assume(manager: Manager, stated: Assumption, floor: Version) -> Command:
    version = format_version(floor)
    if manager.version and manager.version < _PIXI_WITH_RICH_PLATFORMS:
        return _command(manager, "workspace system-requirements add", stated.name, version)
    if not stated.platform:
        raise _NoCommandError
    options = (stated.platform, f"--{stated.name}", version)
    return _command(manager, "workspace platform edit", *options)


def _switch(install: Install, step: fixes.Switch) -> list[Command]:
    manager, wanted, present = install.manager, pin_package(step.variant), install.manifest("pin")
    commands = _build_if_absent(manager, wanted, step.variant, step.build_options)
    if commands and step.advice_if_unbuilt:
        raise _NoCommandError
    # conda and pixi need another pin removed first.
    if present and present.package != wanted and manager.name != "pip":
        commands.append(_remove(manager, present.package))
    if step.needs:
        commands += [_assume(manager, each, step.needs[1]) for each in _in_the_way(manager, step)]
    return commands + _add(manager, wanted)


def _rebuild(install: Install, step: fixes.Rebuild) -> list[Command]:
    manager, variant = install.manager, variant_named(step.variant)
    if not variant or not manager.clone or manager.name in ("pip", "pixi-global"):
        raise _NoCommandError
    build = _build(manager.clone, step.variant, step.build_options)
    plugin = f"libllama-core-{variant.accelerator}"
    if manager.name == "pixi":
        return [build, _command(manager, "update", plugin)]
    return [build, _remove(manager, plugin), _install(manager, f"{plugin}=*={variant.name}_*")]


def _link_again(install: Install, step: fixes.Reinstall) -> list[Command]:
    manager, packages = install.manager, step.packages
    if manager.name == "pixi-global":
        # It reinstalls whole environments, which are named after what was asked for.
        options = ("--force-reinstall", *_channels(manager), *manager.target[-1:])
        return [_command(manager, "install", *options)]
    if manager.name == "pixi":  # its lock file knows the version
        environment = ("--environment", manager.environment) if manager.environment else ()
        return [_command(manager, "reinstall", *environment, *packages)]
    specs = [f"{package}=={step.version}" if step.version else package for package in packages]
    if manager.name == "conda":
        return [_command(manager, "install", *_channels(manager), "--force-reinstall", *specs)]
    # mamba's --force-reinstall removes a package and then fails, if its cache was cleaned.
    # After a forced removal it ignores what other packages need, so each build is named.
    present = {r.package: r.spec for r in install.records if r.package in packages}
    specs = [present.get(spec, spec) for spec in specs]
    removal = [_remove(manager, *present)] if present else []
    return [*removal, _command(manager, "install", *_channels(manager), *specs)]


def _reinstall(install: Install, step: fixes.Reinstall, shell: Shell) -> list[Command]:
    if install.manager.name == "pip" or not install.manager.uses_channel:
        raise _NoCommandError
    # Installed files are hard links: what overwrote one has overwritten the cache's copy too.
    records = (record for record in install.records if record.package in step.packages)
    caches = [str(record.damaged_cache) for record in records if record.damaged_cache]
    return [*folder_removal(caches, shell), *_link_again(install, step)]


def _commands(step: fixes.Step, install: Install, shell: Shell) -> list[Command]:
    manager = install.manager
    match step:
        case fixes.Run(words):
            return [words]
        # Beside an unpacked core, a new environment would mend nothing.
        case fixes.Add(package) if manager.name != "pip" or not install.manifest("core"):
            return _build_if_absent(manager, package) + _add(manager, package)
        case fixes.Constrain(spec):
            return [
                _pip(install, "install", spec) if manager.name == "pip" else _install(manager, spec)
            ]
        case fixes.Reinstall():
            return _reinstall(install, step, shell)
        case fixes.Switch():
            return _switch(install, step)
        case fixes.Rebuild():
            return _rebuild(install, step)
        case fixes.AddFromPypi(requirements) if manager.name == "pixi":
            return [_command(manager, "add", "--pypi", *requirements)]
        case fixes.AddFromPypi(requirements):
            return [_pip(install, "install", *requirements)]
        case fixes.RemoveFromPypi(package):
            return [_pip(install, "uninstall", "-y", package)]
    raise _NoCommandError


def _build_and_install(manager: Manager, package: str) -> str:
    if _is_out_of_reach(manager, package):
        return f"build {package} in the same way as the channel {manager.channel}, and install it"
    return f"build a clone of llama-core, and install {package} from its output/ with pixi or conda"


def raising_by_hand(name: str, floor: Version) -> str:
    return f'set {name} = "{format_version(floor)}" in the manifest of the workspace'


def _clause(step: fixes.Step, install: Install, shell: Shell) -> str:
    is_unpacked = install.manager.name == "pip" and bool(
        install.manifests or install.damaged_manifests
    )
    match step:
        case fixes.Reinstall(packages) if is_unpacked:
            return f"unpack {' and '.join(packages)} here again"
        case fixes.Reinstall(packages):
            return f"reinstall {' and '.join(packages)} from the channel that you built"
        case fixes.Add(package) if is_unpacked:
            return f"unpack {package} here"
        case fixes.Add(package):
            return _build_and_install(install.manager, package)
        case fixes.Switch(needs=(name, floor)) if _in_the_way(install.manager, step):
            rest = render((replace(step, needs=None),), install, shell)
            then = f"run `{rest.text}`" if rest.is_command else rest.text
            return f"{raising_by_hand(name, floor)}, then {then}"
        case fixes.Switch(variant, _, advice):
            return advice or _build_and_install(install.manager, pin_package(variant))
        case fixes.Rebuild(variant, options):
            command = command_line(_build(Path(), variant, options), shell)
            return f"run `{command}` in a clone of llama-core, and install from that"
    return f"run `{chained(_lines(step, install, shell), shell)}`"


def _lines(step: fixes.Step, install: Install, shell: Shell) -> list[str]:
    if isinstance(step, fixes.SetVariable):
        return [variable_line(step.name, step.value, shell)]
    return [command_line(command, shell) for command in _commands(step, install, shell)]


def render(fix: fixes.Fix, install: Install, shell: Shell = "posix") -> Wording:
    if isinstance(fix, fixes.Advice):
        return Wording(fix.sentence, is_command=False)
    try:
        lines = [line for step in fix for line in _lines(step, install, shell)]
    except _NoCommandError:
        return Wording(", then ".join(_clause(s, install, shell) for s in fix), is_command=False)
    return Wording(chained(lines, shell), is_command=True)
