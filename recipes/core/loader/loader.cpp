// Loads the best accelerator and CPU kernel that work, once, and says what it could not use.
#include "llama-core.h"
#include "parts.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace llama_core {

static settings wanted;
static record   found;
static bool     has_manifest = false;

static bool is_registered(const std::string & backend) {
    for (size_t i = 0; i < ggml_backend_reg_count(); i++) {
        if (backend_of(ggml_backend_reg_get(i)) == backend) {
            return true;
        }
    }
    return false;
}

static bool variant_has(const char * field, const std::string & value) {
    const auto variants = manifests("variant");
    return !variants.empty() && variants[0].contains(field) && variants[0][field] == value;
}

// Whether the step succeeded. A manifest that lacks a field costs only the step that reads it.
template <typename Step> static bool guarded(const std::string & backend, Step step) {
    try {
        return step();
    } catch (const json::exception & error) {
        return found.fail(backend, "manifest-invalid", { { "detail", error.what() } },
                          "a manifest in share/llama-core is damaged: {detail}.");
    } catch (const std::exception & error) {
        return found.fail(backend, "library-unloadable", { { "backend", backend }, { "detail", error.what() } },
                          "the {backend} backend does not start: {detail}.");
    }
}

static void load_gpu_plugin(const std::string & backend, const accelerator & how) {
    const json plugin = plugin_manifest(backend);
    // A requirement narrows "auto": one GPU plugin that works must not stand in the way of the required one.
    const bool        narrowed = wanted.accelerator == "auto" && is_gpu(wanted.require);
    const std::string asked    = narrowed ? wanted.require : wanted.accelerator;

    std::string reason;
    if (plugin.is_null()) {
        reason = "not installed";
        if (asked == backend) {
            found.fail(backend, "accelerator-not-installed", { { "asked", backend } },
                       "{asked} is asked for, and this install has no such plugin.");
        } else if (asked == "auto" && variant_has("accelerator", backend) && damaged_manifests().empty()) {
            found.fail(backend, "plugin-missing", { { "package", "libllama-core-" + backend } },
                       "this build needs {package}, which is not installed.");
        }
    } else if (asked != "auto" && asked != backend) {
        reason = asked + " is asked for";
    } else if (found.accelerator != "cpu") {
        reason = found.accelerator + " is in use";
    } else if (guarded(backend, [&] { return how.load ? how.load(plugin, found) : found.load_with_device(backend); })) {
        found.accelerator = backend;
        reason            = "it has a device";
    } else {
        reason = found.problems.back().message();
    }
    found.attempts.push_back({ backend, plugin_path(backend), found.accelerator == backend, reason });
}

static void load_plugin_without_device(const std::string & backend, const accelerator & how) {
    bool        taken = false;
    std::string reason;
    if (how.is == accelerator::add_on && plugin_manifest(backend).is_null()) {
        reason = "not installed";
    } else if (how.is == accelerator::add_on && wanted.accelerator != "auto") {
        reason = wanted.accelerator + " is asked for";
    } else {
        taken  = found.must_load(backend, plugin_path(backend));
        reason = taken ? "it is installed" : found.problems.back().message();
    }
    found.attempts.push_back({ backend, plugin_path(backend), taken, reason });
}

// Whether the CPU computes though nobody chose that, by a pin or a variable.
static bool is_on_cpu_by_default() {
    return variant_has("variant", "cpu") && manifests("pin").empty() && found.accelerator == "cpu" && wanted.accelerator == "auto";
}

static void decide() {
    for (const auto & path : damaged_manifests()) {
        found.fail("", "manifest-invalid", { { "file", path.string() } }, "{file} is damaged.");
    }
    const auto cores   = manifests("core");
    json       kernels = json::array();
    has_manifest       = !cores.empty() && guarded("cpu", [&] {
        wanted = read_settings(kernels = cores[0].at("kernels"), found);
        return true;
    });
    if (!has_manifest) {
        wanted = read_settings(json::array(), found);
        return;
    }
    for (const auto & [name, how] : accelerators()) {
        (how.is == accelerator::gpu ? load_gpu_plugin : load_plugin_without_device)(name, how);
    }
    guarded("cpu", [&] { return load_kernel(kernels, wanted.cpu, found); });
    for (const auto & [name, how] : accelerators()) {
        if (how.note_unused_gpu && is_on_cpu_by_default() && plugin_manifest(name).is_null()) {
            how.note_unused_gpu(found);
        }
    }
}

// Returns whether this call was the first.
static bool decide_once() {
    static std::once_flag once;
    bool                  first = false;
    std::call_once(once, [&] {
        first = true;
        decide();
        if (wanted.log == "info" || wanted.log == "debug") {
            for (const auto & tried : found.attempts) {
                fprintf(stderr, "llama-core: info: %s %s: %s\n", tried.taken ? "took" : "left", tried.path.string().c_str(),
                        tried.reason.c_str());
            }
        }
    });
    return first;
}

bool load_all(const char * dir) {
    std::error_code ignored;
    if (dir && !fs::equivalent(dir, library_dir(), ignored)) {
        return false;
    }
    if (decide_once()) {
        // Not through ggml's log, which many programs silence.
        for (const auto & warning : warnings(wanted, found)) {
            fprintf(stderr, "%s\n", warning.c_str());
        }
    }
    // Brings back what the program has unloaded since the first call.
    for (const auto & tried : found.attempts) {
        const std::string name = tried.name == found.kernel ? "cpu" : tried.name;
        if (tried.taken && tried.path.parent_path() == library_dir() && !is_registered(name)) {
            ggml_backend_load(tried.path.string().c_str());
        }
    }
    return has_manifest;
}

bool is_skipped(ggml_backend_reg_t reg, size_t index) {
    const auto cards = found.usable.find(backend_of(reg));
    // A backend may deal virtual devices out over its cards in turn.
    return cards != found.usable.end() && !cards->second[index % cards->second.size()];
}

}  // namespace llama_core

const char * llama_core_load(void) {
    llama_core::decide_once();
    ggml_backend_load_all();
    static const std::string text = llama_core::account(llama_core::wanted, llama_core::found);
    return text.c_str();
}

const char * llama_core_unmet_requirement(ggml_backend_dev_t * devices, int32_t n_gpu_layers) {
    static thread_local std::string text;
    // A program that loads its backends one by one has not read the variable yet.
    if (getenv("LLAMA_CORE_REQUIRE")) {
        llama_core::load_all(nullptr);
    }
    text = llama_core::unmet_requirement(llama_core::wanted, llama_core::found, devices, n_gpu_layers);
    return text.empty() ? nullptr : text.c_str();
}
