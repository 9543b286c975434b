// Preloaded into a coordinator to hold each sync of its journal for as long as a file exists, which is how a test shows
// what waits for the journal with no hook in the product, and no timing.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace {

int afterHold(const char* function, int descriptor) {
  const char* hold = std::getenv("HOLD_SYNCS_WHILE");
  std::error_code unknown;
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), unknown);
  if (hold && path.find("journal.sqlite") != std::string::npos && access(hold, F_OK) == 0) {
    std::ofstream(std::string(hold) + ".held").put('\n');
    while (access(hold, F_OK) == 0) usleep(2000);
  }
  return reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, function))(descriptor);
}

}  // namespace

extern "C" int fsync(int descriptor) { return afterHold("fsync", descriptor); }
extern "C" int fdatasync(int descriptor) { return afterHold("fdatasync", descriptor); }
