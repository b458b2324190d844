// What the loader needs of Windows.
#include "system.h"

#include <windows.h>

#include <system_error>

namespace llama_core {

std::string module_name(const std::string & name) {
    return name + ".dll";
}

void * open_library(const fs::path & path, refusal & why) {
    // Neither PATH nor the working directory is searched, so the environment's folder is added.
    [[maybe_unused]] static const auto added = AddDllDirectory((prefix() / "bin").c_str());

    const DWORD places  = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (path.is_absolute() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
    HMODULE     library = LoadLibraryExW(fs::path(path).make_preferred().c_str(), nullptr, places);
    const DWORD code    = GetLastError();
    if (!library) {
        why = { "", path.string() + ": " + std::system_category().message(code) };  // Windows names no dependency
    }
    return library;
}

void * loaded_library(const std::string & name) {
    return GetModuleHandleA(name.c_str());
}

void * symbol(void * library, const char * name) {
    return reinterpret_cast<void *>(GetProcAddress(static_cast<HMODULE>(library), name));
}

fs::path file_at(const void * address) {
    HMODULE library = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       static_cast<LPCWSTR>(address), &library);
    return file_of(library);
}

fs::path file_of(void * library) {
    std::wstring name(32768, 0);  // the longest path there is
    name.resize(GetModuleFileNameW(static_cast<HMODULE>(library), name.data(), DWORD(name.size())));
    return name;
}

std::vector<fs::path> find(const fs::path & dir, const std::string & pattern) {
    std::vector<fs::path> paths;
    WIN32_FIND_DATAW      entry;
    const HANDLE          search = FindFirstFileW((dir / pattern).c_str(), &entry);
    if (search != INVALID_HANDLE_VALUE) {
        do {
            paths.push_back((dir / pattern).replace_filename(entry.cFileName));
        } while (FindNextFileW(search, &entry));
        FindClose(search);
    }
    return paths;
}

void in_forked_children(void (*)()) {}

void skip_inherited_exit_handlers() {}

fs::path system_dir() {
    wchar_t system[MAX_PATH] = {};
    GetSystemDirectoryW(system, MAX_PATH);
    return system;
}

}  // namespace llama_core
