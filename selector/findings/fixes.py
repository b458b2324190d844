"""Package commands, in the words of the tool that made the environment."""

import shlex
from collections.abc import Iterable

from selector.facts import Install, Manager
from selector.facts.layout import LAYOUT
from selector.variants import Version, pin_package
from selector.variants.cuda import cuda_variants_by_name as all_variants


def _channels(manager: Manager) -> list[str]:
    return [word for name in (manager.channel, "conda-forge") if name for word in ("-c", name)]


def _command(manager: Manager, verb: str, *arguments: str) -> str:
    return shlex.join([*manager.name.split("-"), verb, *manager.target, *arguments])


def add(manager: Manager, package: str) -> str:
    if manager.name == "pip":
        # pip has no native core to give. Run in a clone, this makes an environment that has.
        variant = package.removeprefix("llama-core").rpartition("-")[2]
        create = f"conda create --name llama -c ./output -c conda-forge {package}"
        return f"./pixiw run build {variant}".strip() + f" && {create}"
    if manager.name.startswith("pixi"):
        return _command(manager, "add", package)
    return _command(manager, "install", *_channels(manager), package)


def _remove(manager: Manager, *packages: str) -> str:
    # --force leaves the package's dependencies, which the next command needs again.
    force = [] if manager.name.startswith("pixi") else ["--force"]
    return _command(manager, "remove", *force, *packages)


def _pip(install: Install, *arguments: str) -> str:
    return shlex.join([str(install.prefix / LAYOUT.python), "-m", "pip", *arguments])


def add_from_pypi(install: Install, *requirements: str) -> str:
    if install.manager.name == "pixi":
        return _command(install.manager, "add", "--pypi", *requirements)
    return _pip(install, "install", *requirements)


def remove_from_pypi(install: Install, package: str, installer: str) -> str:
    if install.manager.name == "pixi" and "pixi" in installer:
        return _command(install.manager, "remove", "--pypi", package)
    return _pip(install, "uninstall", "-y", package)


def _link_again(install: Install, packages: tuple[str, ...], version: str) -> list[str]:
    manager = install.manager
    if manager.name == "pixi-global":
        # It reinstalls whole environments, which are named after what was asked for.
        options = ("--force-reinstall", *_channels(manager), *manager.target[-1:])
        return [_command(manager, "install", *options)]
    if manager.name == "pixi":  # its lock file knows the version
        environment = ("--environment", manager.environment) if manager.environment else ()
        return [_command(manager, "reinstall", *environment, *packages)]
    specs = [f"{package}=={version}" if version else package for package in packages]
    if manager.name == "conda":
        return [_command(manager, "install", *_channels(manager), "--force-reinstall", *specs)]
    # mamba's --force-reinstall removes a package and then fails, if its cache was cleaned.
    # After a forced removal it ignores what other packages need, so each build is named.
    present = {r.package: r.spec for r in install.records if r.package in packages}
    specs = [present.get(spec, spec) for spec in specs]
    removal = [_remove(manager, *present)] if present else []
    return [*removal, _command(manager, "install", *_channels(manager), *specs)]


def reinstall(install: Install, *packages: str, version: str = "") -> str:
    if install.manager.name == "pip":
        return f"unpack {' and '.join(packages)} here again"
    # Installed files are hard links: what overwrote one has overwritten the cache's copy too.
    spoilt = [r.spoilt_cache for r in install.records if r.spoilt_cache and r.package in packages]
    cleaning = [shlex.join(["rm", "-r", *map(str, spoilt)])] if spoilt else []
    return " && ".join([*cleaning, *_link_again(install, packages, version)])


def switch(install: Install, variant: str, cards: Iterable[Version] = ()) -> str:
    """Install a variant's pin. conda and pixi need another pin removed first."""
    manager, wanted, present = install.manager, pin_package(variant), install.manifest("pin")
    steps = []
    if manager.clone and wanted not in manager.clone.packages:
        name = variant.removeprefix("system_")
        build = ["run", "build", name]
        # With every architecture, a CUDA plugin compiles for hours.
        if name in all_variants() and (code := all_variants()[name].machine_code_for(cards)):
            build += ["--cuda-archs", ",".join(code)]
        steps.append(shlex.join([str(manager.clone.pixiw), *build]))
    if present and present.package != wanted and manager.name != "pip":
        steps.append(_remove(manager, present.package))
    return " && ".join([*steps, add(manager, wanted)])
