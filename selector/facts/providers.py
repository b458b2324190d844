"""The packages that hold the libraries that the core links: the link's, and the file's.

Each accelerator's rules list those of its own plugin.
"""

PROVIDERS: dict[str, tuple[str, ...]] = {
    "libcrypto": ("openssl",),
    "libgcc_s": ("libgcc",),
    "libgomp": ("_openmp_mutex", "libgomp"),
    "libssl": ("openssl",),
    "libstdc++": ("libstdcxx",),
}

# The modules that `import llama_cpp` needs. conda-forge and PyPI have each under the same name.
BINDING_REQUIREMENTS = ("numpy", "markupsafe", "jinja2", "diskcache", "typing_extensions")
