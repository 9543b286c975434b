#pragma once

#include <deque>
#include <future>

#include "engine/engine.h"
#include "protocol/planning.h"
#include "task_runner/row_writer.h"

namespace bobbin {

/// An attempt's files. They go to the staging directory under names of the attempt's own, and its output lists them, so
/// only the files of a chosen attempt can ever be published. Thread-safe.
class Stage {
 public:
  explicit Stage(Output output) : output_(output) {}

  /// `name` is the file's place in the target, if that is a directory.
  std::shared_ptr<ObjectWriter> create(const string& name);
  void finish(int64_t rows);

 private:
  class Writer;

  /// On S3 a file takes five requests in turn, so the task goes on to the next meanwhile.
  void close(std::unique_ptr<ObjectWriter> writer, uint64_t bytes);
  void awaitOldestClose();

  const Output output_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Writer>> writers_;
  /// Each gives its file's size.
  std::deque<std::future<uint64_t>> closing_;
  uint64_t closingBytes_ = 0;
};

/// Runs a plan whose root is a COPY.
void runCopy(Engine& engine, Plan plan, Output output);

}  // namespace bobbin
