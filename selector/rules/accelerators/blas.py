"""BLAS joins any variant, and needs no device."""

from selector.rules.accelerators import Accelerator

ACCELERATOR = Accelerator("blas", providers={"libcblas": ("libcblas",)})
