"""Gets the packages to users: our own channel, and conda-forge."""
