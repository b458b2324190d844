"""Proves what llama-core loaded and where the compute ran, or names the cause and its fix."""

from selector.errors import InputError, LoadError
from selector.findings import Finding
from selector.loading import Config, Core, load, verify
from selector.report import Report

__all__ = ["Config", "Core", "Finding", "InputError", "LoadError", "Report", "load", "verify"]
