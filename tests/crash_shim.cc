// Preloaded into a coordinator to kill it just before or just after its Nth rename below a directory, which is how a
// test reaches every step of a commit with no hook in the product.

#include <dlfcn.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>

namespace {

void step(std::string_view path) {
  static std::atomic<long> taken = 0;
  const char* below = std::getenv("CRASH_BELOW");
  const char* fatal = std::getenv("CRASH_AT_STEP");
  if (below && fatal && path.starts_with(below) && path.find(".partial") == std::string_view::npos &&
      ++taken == std::strtol(fatal, nullptr, 10)) {
    std::raise(SIGKILL);
  }
}

template <typename... Arguments>
int around(const char* function, const char* path, Arguments... arguments) {
  step(path);
  const int result = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, function))(arguments...);
  step(path);
  return result;
}

}  // namespace

extern "C" int rename(const char* from, const char* to) noexcept { return around("rename", from, from, to); }

extern "C" int renameat2(int fromDirectory, const char* from, int toDirectory, const char* to,
                         unsigned flags) noexcept {
  return around("renameat2", from, fromDirectory, from, toDirectory, to, flags);
}
