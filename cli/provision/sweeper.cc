#include "cli/provision/sweeper.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/error.h"

namespace bobbin {
namespace {

void awaitDaemons(const fs::path& directory) {
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const Fd lock(open((entry.path() / kLockFile).c_str(), O_RDWR));
    struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    while (lock && fcntl(lock.get(), F_SETLKW, &whole) != 0 && errno == EINTR) {
    }
  }
}

pid_t forkSweeper(const fs::path& directory, const Fd& ours, const Fd& theirs) {
  const pid_t pid = fork();
  if (pid < 0) throwErrno("cannot fork");
  if (pid > 0) return pid;

  // A signal to the command's process group must miss us, and whoever reads its output must not wait for us.
  setsid();
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ours.get()}) {
    if (descriptor != theirs.get()) close(descriptor);
  }
  try {
    readToEnd(theirs.get());
    awaitDaemons(directory);
    removeDaemonsTree(directory);
  } catch (const std::exception&) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

void removeDaemonsTree(const fs::path& directory) {
  constexpr int kTries = 100;
  for (int tries = 0; tries < kTries && !removeTree(directory); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

Sweeper::Sweeper(const fs::path& directory, std::pair<Fd, Fd> ends)
    : lifeline_(std::move(ends.first)), child_(forkSweeper(directory, lifeline_, ends.second)) {}

}  // namespace bobbin
