// libgomp keeps its workers between graphs, and a forked child would wait for them for ever.
// So they end before each fork. Parent and child start new ones when they next compute.
#if defined(__linux__)

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>

namespace llama_core {

// It ends the forking thread's workers alone, and no other thread lives on in the child.
static void end_workers() {
    // By name, since the process may hold a libgomp from before GCC 9. LLVM's runtime survives a fork by itself.
    const auto pause = reinterpret_cast<decltype(&omp_pause_resource_all)>(dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
    if (pause && !dlsym(RTLD_DEFAULT, "__kmpc_fork_call")) {
        pause(omp_pause_soft);
    }
}

[[maybe_unused]] static const int is_fork_watched = pthread_atfork(end_workers, nullptr, nullptr);

}  // namespace llama_core

#endif
