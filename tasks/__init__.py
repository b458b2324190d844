"""The maintainers' tasks, which pixi.toml runs. They are not shipped."""
