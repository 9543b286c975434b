#include "cli/terminal.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "common/error.h"
#include "common/text.h"

namespace bobbin {
namespace {

std::atomic<int> signalsCaught = 0;

}  // namespace

void print(std::string_view text) {
  static const bool kIsTerminal = isatty(STDOUT_FILENO) != 0;
  const std::string escaped = kIsTerminal ? escapeControls(text, "\n\t") : "";
  if (kIsTerminal) text = escaped;
  while (!text.empty()) {
    const int before = interruptions();
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (interruptions() != before) throw CommandFailed(Exit::JobFailed, "interrupted");
    if (written < 0 && errno == EPIPE) throw CommandFailed(Exit::Success, "");
    if (written < 0 && errno != EINTR) throwErrno("cannot write the output");
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void tell(std::string_view message) {
  std::fputs(("bobbin: " + escapeControls(message, "\n\t") + "\n").c_str(), stderr);
}

std::string formatTable(const Table& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], displayWidth(escapeControls(row[column])));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = escapeControls(row[column]);
      line += cell + std::string(widths[column] + 2 - displayWidth(cell), ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

void catchInterruptions() {
  struct sigaction action{};
  action.sa_handler = [](int) { ++signalsCaught; };
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

int interruptions() { return signalsCaught; }

}  // namespace bobbin
