// Loading one library, and keeping the reason when that fails.
#include "loader.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

namespace llama_core {

std::string in_quotes(const std::string & text) {
    return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string join(const std::vector<std::string> & words) {
    std::string text;
    for (const auto & word : words) {
        text += (text.empty() ? "" : ", ") + word;
    }
    return text;
}

bool record::fail(const std::string & backend, const std::string & code, const std::string & message,
                  const std::string & subject) {
    problems.push_back({ backend, code, message, subject });
    return false;
}

// dlopen maps a file that was cut short, and then dies of SIGBUS.
static bool is_truncated(const fs::path & path) {
    std::ifstream file(path, std::ios::binary);
    Elf64_Ehdr    header = {};
    file.read(reinterpret_cast<char *>(&header), sizeof header).seekg(header.e_phoff);
    for (int i = 0; i < header.e_phnum && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0; i++) {
        Elf64_Phdr segment = {};
        if (file.read(reinterpret_cast<char *>(&segment), sizeof segment) && segment.p_type == PT_LOAD &&
            segment.p_offset + segment.p_filesz > fs::file_size(path)) {
            return true;
        }
    }
    return false;
}

void * open_library(const fs::path & path, std::string & error) {
    if (is_truncated(path)) {
        error = path.string() + ": file too short";
        return nullptr;
    }
    void * handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    error         = handle ? "" : dlerror();
    return handle;
}

namespace {

// Holds back ggml's errors while a backend starts, so that they become part of our one line.
struct error_capture {
    std::string &     errors;
    ggml_log_callback callback;
    void *            data;

    explicit error_capture(std::string & into) : errors(into) {
        ggml_log_get(&callback, &data);
        ggml_log_set(log, this);
    }

    ~error_capture() { ggml_log_set(callback, data); }

    static void log(ggml_log_level level, const char * text, void * context) {
        auto & self = *static_cast<error_capture *>(context);
        if (level != GGML_LOG_LEVEL_ERROR) {
            self.callback(level, text, self.data);
        } else if (self.errors.empty()) {
            self.errors = std::string(text).substr(0, std::string(text).find('\n'));
        }
    }
};

}  // namespace

ggml_backend_reg_t record::load(const std::string & backend, const fs::path & path, std::string & errors) {
    std::error_code ignored;
    if (!fs::exists(path, ignored)) {
        fail(backend, "library-missing", path.string() + " is missing.", path);
        return nullptr;
    }
    // The handle stays open: a backend that has started a driver cannot be unloaded safely.
    if (std::string error; !open_library(path, error)) {
        fail(backend, "library-unloadable", path.filename().string() + " does not load: " + error + ".", path);
        return nullptr;
    }
    const error_capture capture(errors);
    return ggml_backend_load(path.c_str());
}

bool record::must_load(const std::string & backend, const fs::path & path) {
    std::string  errors;
    const size_t known = problems.size();
    if (load(backend, path, errors)) {
        return true;
    }
    const std::string why = errors.empty() ? "it declines this host" : errors;
    return problems.size() == known &&
           fail(backend, "library-unloadable", path.filename().string() + " does not start: " + why + ".", path);
}

}  // namespace llama_core
