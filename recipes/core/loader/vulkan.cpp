// Loads the Vulkan plugin and, if it takes no device, asks Vulkan why.
#include "loader.h"

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cstdlib>

namespace llama_core {

static std::vector<VkPhysicalDeviceProperties> vulkan_devices() {
    void * vulkan = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
#define VULKAN(name) reinterpret_cast<PFN_##name>(dlsym(vulkan, #name))
    VkInstanceCreateInfo info = {};
    info.sType                = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
    VkInstance instance;
    if (!vulkan || VULKAN(vkCreateInstance)(&info, nullptr, &instance) != VK_SUCCESS) {
        return {};
    }
    uint32_t count = 0;
    VULKAN(vkEnumeratePhysicalDevices)(instance, &count, nullptr);
    std::vector<VkPhysicalDevice> handles(count);
    VULKAN(vkEnumeratePhysicalDevices)(instance, &count, handles.data());
    std::vector<VkPhysicalDeviceProperties> devices(count);
    for (uint32_t i = 0; i < count; i++) {
        VULKAN(vkGetPhysicalDeviceProperties)(handles[i], &devices[i]);
    }
    VULKAN(vkDestroyInstance)(instance, nullptr);
#undef VULKAN
    return devices;
}

bool load_vulkan(const json &, record & found) {
    std::string  errors;
    const size_t known = found.problems.size();
    const auto   reg   = found.load("vulkan", library_dir() / "libggml-vulkan.so", errors);
    if (reg && ggml_backend_reg_dev_count(reg) > 0) {
        return true;
    }
    if (found.problems.size() > known) {
        return false;
    }

    std::vector<std::string> names;
    bool                     only_software = true;
    for (const auto & device : vulkan_devices()) {
        names.push_back(device.deviceName);
        only_software = only_software && device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    }
    if (names.empty()) {
        return found.fail("vulkan", "vulkan-no-device", "this is a Vulkan build, and no Vulkan driver offers a device.");
    }
    if (const char * visible = getenv("GGML_VK_VISIBLE_DEVICES")) {
        return found.fail("vulkan", "vulkan-devices-hidden",
                          "GGML_VK_VISIBLE_DEVICES=" + in_quotes(visible) + " selects none of: " + join(names) + ".",
                          "GGML_VK_VISIBLE_DEVICES");
    }
    if (only_software) {
        return found.fail("vulkan", "vulkan-software-only", "Vulkan offers only a software renderer: " + join(names) +
                                                                ". GGML_VK_VISIBLE_DEVICES=0 takes it anyway.");
    }
    return found.fail("vulkan", "vulkan-device-unsupported", "the Vulkan plugin cannot start on " + join(names) +
                                                                 (errors.empty() ? "." : " (" + errors + ")."));
}

}  // namespace llama_core
