#pragma once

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

  const Output output_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Writer>> writers_;
};

/// Runs a plan whose root is a COPY.
void runCopy(Engine& engine, Plan plan, Output output);

}  // namespace bobbin
