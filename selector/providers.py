"""The packages that hold the libraries that ours link: the link's, and the file's."""

PROVIDERS: dict[str, tuple[str, ...]] = {
    "libcblas": ("libcblas",),
    "libcrypto": ("openssl",),
    "libcublas": ("libcublas",),
    "libcublasLt": ("libcublas",),
    "libcudart": ("cuda-cudart", "cuda-cudart_linux-64"),
    "libgcc_s": ("libgcc",),
    "libgomp": ("_openmp_mutex", "libgomp"),
    "libssl": ("openssl",),
    "libstdc++": ("libstdcxx",),
    "libvulkan": ("libvulkan-loader",),
}
