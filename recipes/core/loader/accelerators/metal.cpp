// Loads the Metal plugin.
#if defined(__APPLE__)
#include "parts.h"

namespace llama_core::metal {

static bool explain_no_device(const std::string & errors, record & found) {
    return found.fail("metal", "metal-no-device", { { "detail", errors } },
                      errors.empty() ? "Metal offers no device." : "Metal offers no device ({detail}).");
}

[[maybe_unused]] static const bool described = [] {
    accelerator plugin;
    plugin.ggml_name = "mtl";
    plugin.load      = [](const json &, record & found) { return found.load_with_device("metal", explain_no_device); };
    return describe("metal", plugin);
}();

}  // namespace llama_core::metal
#endif
