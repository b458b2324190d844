// Linked into test-backend-ops, whose last results a crash or a deadline would otherwise lose.
#include <cstdio>

[[maybe_unused]] static const int status = setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
