"""Package commands, in the words of the tool that made the environment."""

import shlex

from selector.facts import Install, Manager
from selector.variants import pin_package


def _conda_install(manager: Manager, *arguments: str) -> str:
    channels = [manager.channel, "conda-forge"] if manager.channel else ["conda-forge"]
    options = [word for channel in channels for word in ("-c", channel)]
    return shlex.join([manager.name, "install", *manager.target, *options, *arguments])


def add(manager: Manager, package: str) -> str:
    if manager.name == "pip":
        # pip has no native core to give, so this makes an environment that does.
        return f"conda create --name llama -c conda-forge {package}"
    if manager.name.startswith("pixi"):
        return shlex.join([*manager.name.split("-"), "add", *manager.target, package])
    return _conda_install(manager, package)


def _remove(manager: Manager, package: str) -> str:
    # --force leaves the package's dependencies, which the next command needs again.
    force = [] if manager.name.startswith("pixi") else ["--force"]
    return shlex.join([*manager.name.split("-"), "remove", *manager.target, *force, package])


def reinstall(manager: Manager, *packages: str) -> str:
    if manager.name == "pip":
        return f"unpack {' and '.join(packages)} here again"
    if manager.name == "pixi-global":
        return shlex.join(
            ["pixi", "global", "install", "--force-reinstall", *manager.target, "llama-core"]
        )
    if manager.name == "pixi":
        environment = ("--environment", manager.environment) if manager.environment else ()
        return shlex.join(["pixi", "reinstall", *manager.target, *environment, *packages])
    return _conda_install(manager, "--force-reinstall", *packages)


def switch(install: Install, variant: str) -> str:
    """Install a variant's pin. conda and pixi need another pin removed first."""
    wanted, present = pin_package(variant), install.manifest("pin")
    command = add(install.manager, wanted)
    if present is None or present.package == wanted or install.manager.name == "pip":
        return command
    return f"{_remove(install.manager, present.package)} && {command}"
