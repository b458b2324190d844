// Picks the CPU kernel from the manifest's table. No other kernel is opened, and a better one
// whose file is gone can still be named.
#include "loader.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace llama_core {

// libgcc counts a feature only if the operating system has enabled its registers.
static bool cpu_has(const std::string & feature) {
#define FEATURE(name) { name, __builtin_cpu_supports(name) }
    static const std::map<std::string, bool> features = {
        FEATURE("sse4.2"),     FEATURE("avx"),        FEATURE("f16c"),       FEATURE("fma"),      FEATURE("bmi2"),
        FEATURE("avx2"),       FEATURE("avxvnni"),    FEATURE("avx512f"),    FEATURE("avx512cd"), FEATURE("avx512vl"),
        FEATURE("avx512dq"),   FEATURE("avx512bw"),   FEATURE("avx512vbmi"), FEATURE("amx-tile"), FEATURE("amx-int8"),
        FEATURE("avx512vnni"), FEATURE("avx512bf16"),
    };
#undef FEATURE
    // A feature that is not listed is left to the kernel's own check.
    const auto known = features.find(feature);
    return known == features.end() || known->second;
}

static int cpu_level() {
    return 1 + !!__builtin_cpu_supports("x86-64-v2") + !!__builtin_cpu_supports("x86-64-v3") +
           !!__builtin_cpu_supports("x86-64-v4");
}

bool load_kernel(const json & kernels, const std::string & cap, record & found) {
    found.cpu_level = cpu_level();

    const auto is_cap      = [&](const json & kernel) { return kernel.at("name") == cap; };
    bool       above_named = std::any_of(kernels.begin(), kernels.end(), is_cap);
    const int  top_level   = cap.empty() || above_named ? 4 : cap[1] - '0';

    for (const auto & kernel : kernels) {
        const std::string name = kernel.at("name");
        const fs::path    path = library_dir() / ("libggml-cpu-" + name + ".so");
        above_named            = above_named && !is_cap(kernel);

        std::vector<std::string> lacking;
        for (const std::string feature : kernel.at("features")) {
            if (!cpu_has(feature)) {
                lacking.push_back(feature);
            }
        }

        std::string reason;
        if (!lacking.empty()) {
            reason = "this CPU lacks " + join(lacking);
        } else if (!found.kernel.empty()) {
            reason = found.kernel + " is better";
        } else if (above_named || kernel.at("level") > top_level) {
            reason = "above LLAMA_CORE_CPU=" + cap;
        } else if (found.must_load("cpu", path)) {
            found.kernel = name;
            reason       = "the best kernel that may run here";
        } else {
            reason = found.problems.back().message;
        }
        found.attempts.push_back({ name, path, found.kernel == name, reason });
    }
    return !found.kernel.empty();
}

}  // namespace llama_core
