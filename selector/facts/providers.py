"""The packages that hold the libraries that ours link: the link's, and the file's."""

import platform

_SUBDIR = {"aarch64": "linux-aarch64", "AMD64": "win-64"}.get(platform.machine(), "linux-64")

PROVIDERS: dict[str, tuple[str, ...]] = {
    "libcblas": ("libcblas",),
    "libcrypto": ("openssl",),
    "libcublas": ("libcublas",),
    "libcublasLt": ("libcublas",),
    "libcudart": ("cuda-cudart", f"cuda-cudart_{_SUBDIR}"),
    "libgcc_s": ("libgcc",),
    "libgomp": ("_openmp_mutex", "libgomp"),
    "libssl": ("openssl",),
    "libstdc++": ("libstdcxx",),
    "libvulkan": ("libvulkan-loader",),
}
