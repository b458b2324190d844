// Maps cudart and cuBLAS before the CUDA plugin, which then binds to them by name.
#include "loader.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

namespace llama_core {

// The folders in which a system-runtime install looks first: NVIDIA's wheels, then CUDA_HOME.
static std::vector<fs::path> system_runtime_dirs() {
    auto dirs = find(prefix(), "lib/python3*/site-packages/nvidia/*/lib");
    if (const char * home = getenv("CUDA_HOME"); home && *home) {
        dirs.push_back(fs::path(home) / "lib64");
        dirs.push_back(fs::path(home) / "lib");
    }
    return dirs;
}

static bool preload(const std::string & name, bool from_system, record & found) {
    const auto dirs = from_system ? system_runtime_dirs() : std::vector{ prefix() / "lib" };

    void * handle = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
    for (const auto & dir : dirs) {
        std::error_code ignored;
        std::string     error;
        if (!handle && fs::exists(dir / name, ignored) && !(handle = open_library(dir / name, error))) {
            return found.fail("cuda", "library-unloadable", name + " does not load: " + error + ".", dir / name);
        }
    }
    if (!handle && from_system) {
        handle = dlopen(name.c_str(), RTLD_NOW);
    }
    if (handle) {
        link_map * map = nullptr;
        dlinfo(handle, RTLD_DI_LINKMAP, &map);
        found.attempts.push_back({ name, map->l_name, true, "the CUDA plugin needs it" });
        return true;
    }

    std::string message = "the CUDA plugin needs " + name + ", which is not in " +
                          (from_system ? "this environment's NVIDIA wheels, CUDA_HOME or the system's folders" : dirs[0].string());
    for (const auto & dir : dirs) {
        if (const auto others = find(dir, name.substr(0, name.rfind('.')) + ".[0-9][0-9]"); !others.empty()) {
            message += "; " + others[0].string() + " is of another major version";
            break;
        }
    }
    return found.fail("cuda", "cuda-runtime-missing", message + ".", name);
}

bool preload_cuda_runtime(const json & plugin, record & found) {
    // Only a variant that brings its own runtime is held to it.
    const auto variants    = manifests("variant");
    const bool from_system = variants.empty() || variants[0].value("runtime", "") != "conda";
    for (const std::string name : plugin.at("runtime")) {
        if (!preload(name, from_system, found)) {
            return false;
        }
    }
    return true;
}

}  // namespace llama_core
