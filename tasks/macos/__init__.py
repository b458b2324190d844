"""Compiles the core for osx-arm64 on Linux. Nothing that it builds is run or shipped."""
