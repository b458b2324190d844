// Loads the Vulkan plugin and, if it takes no device, asks Vulkan why.
#if !defined(__APPLE__)
#include "parts.h"

#include <cstdint>
#include <cstdlib>

namespace llama_core::vulkan {

#if defined(_WIN32)
constexpr const char * LOADER = "vulkan-1.dll";
#else
constexpr const char * LOADER = "libvulkan.so.1";
#endif

// From vulkan_core.h, which the core is built without.
enum { VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO = 1, VK_PHYSICAL_DEVICE_TYPE_CPU = 4 };

struct VkInstanceCreateInfo {
    int32_t  sType;
    uint64_t rest[7];
};

struct VkPhysicalDeviceProperties {
    uint32_t apiVersion, driverVersion, vendorID, deviceID;
    int32_t  deviceType;
    char     deviceName[256];
    uint64_t rest[68];
};

static std::vector<VkPhysicalDeviceProperties> vulkan_devices() {
    refusal              ignored;
    void *               vulkan   = open_library(LOADER, ignored);
    void *               instance = nullptr;
    void * const         none     = nullptr;
    VkInstanceCreateInfo info     = { VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, {} };
    if (!vulkan || call(vulkan, "vkCreateInstance", &info, none, &instance)) {
        return {};
    }
    uint32_t count = 0;
    call(vulkan, "vkEnumeratePhysicalDevices", instance, &count, none);
    std::vector<void *> handles(count);
    call(vulkan, "vkEnumeratePhysicalDevices", instance, &count, handles.data());
    std::vector<VkPhysicalDeviceProperties> devices(count);
    for (uint32_t i = 0; i < count; i++) {
        call(vulkan, "vkGetPhysicalDeviceProperties", handles[i], &devices[i]);
    }
    call(vulkan, "vkDestroyInstance", instance, none);
    return devices;
}

static bool explain_no_device(const std::string & errors, record & found) {
    std::vector<std::string> names;
    bool                     only_software = true;
    for (const auto & device : vulkan_devices()) {
        names.push_back(device.deviceName);
        only_software = only_software && device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    }
    if (names.empty()) {
        return found.fail("vulkan", "vulkan-no-device", {}, "this is a Vulkan build, and no Vulkan driver offers a device.");
    }
    if (const char * visible = getenv("GGML_VK_VISIBLE_DEVICES")) {
        return found.fail("vulkan", "vulkan-devices-hidden",
                          { { "variable", "GGML_VK_VISIBLE_DEVICES" }, { "value", visible }, { "devices", names } },
                          "{variable}={value?} selects none of: {devices}.");
    }
    if (only_software) {
        return found.fail("vulkan", "vulkan-software-only", { { "devices", names } },
                          "Vulkan offers only a software renderer: {devices}. GGML_VK_VISIBLE_DEVICES=0 takes it anyway.");
    }
    return found.fail("vulkan", "vulkan-device-unsupported", { { "devices", names }, { "detail", errors } },
                      errors.empty() ? "the Vulkan plugin cannot start on {devices}." :
                                       "the Vulkan plugin cannot start on {devices} ({detail}).");
}

[[maybe_unused]] static const bool described = [] {
    accelerator plugin;
    plugin.load = [](const json &, record & found) { return found.load_with_device("vulkan", explain_no_device); };
    return describe("vulkan", plugin);
}();

}  // namespace llama_core::vulkan
#endif
