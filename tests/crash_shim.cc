// Preloaded into a coordinator to disturb its renames below the directory CRASH_BELOW, which is how a test reaches
// every step of a commit with no hook in the product.
//
//   CRASH_AT_STEP   Kills it just before or just after a rename; each rename is two steps.
//   FAULT_FILE      A file of two numbers, which are counted down: renames to let pass, then renames to fail with EIO.
//   NO_EXCHANGE     If set, no two names can be exchanged, as on NFS.

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <string_view>

namespace {

bool isWatched(std::string_view path) {
  const char* below = std::getenv("CRASH_BELOW");
  return below && path.starts_with(below);
}

void step(std::string_view path) {
  static std::atomic<long> taken = 0;
  const char* fatal = std::getenv("CRASH_AT_STEP");
  if (fatal && isWatched(path) && path.find(".partial") == std::string_view::npos &&
      ++taken == std::strtol(fatal, nullptr, 10)) {
    std::raise(SIGKILL);
  }
}

bool mustFail(std::string_view path) {
  const char* faultFile = std::getenv("FAULT_FILE");
  if (!faultFile || !isWatched(path)) return false;
  std::fstream file(faultFile);
  long toPass = 0;
  long toFail = 0;
  if (!(file >> toPass >> toFail) || toFail == 0) return false;
  const bool fails = toPass == 0;
  --(fails ? toFail : toPass);
  file.seekp(0);
  file << std::setw(20) << toPass << std::setw(20) << toFail << '\n';
  return fails;
}

template <typename... Arguments>
int around(const char* function, const char* path, Arguments... arguments) {
  if (mustFail(path)) {
    errno = EIO;
    return -1;
  }
  step(path);
  const int result = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, function))(arguments...);
  step(path);
  return result;
}

}  // namespace

extern "C" int rename(const char* from, const char* to) noexcept { return around("rename", from, from, to); }

extern "C" int renameat2(int fromDirectory, const char* from, int toDirectory, const char* to,
                         unsigned flags) noexcept {
  if (flags != 0 && std::getenv("NO_EXCHANGE")) {
    errno = EINVAL;
    return -1;
  }
  return around("renameat2", from, fromDirectory, from, toDirectory, to, flags);
}
