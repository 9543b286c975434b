#pragma once

#include "duckdb/parser/sql_statement.hpp"
#include "engine/duck.h"
#include "storage/storages.h"

namespace bobbin {

/// Which of a job's secrets are in force, by name. DuckDB never sees them.
class SessionSecrets {
 public:
  explicit SessionSecrets(Storages& storages) : storages_(storages) {}

  /// The values that the script's statements refer to.
  void offer(std::vector<S3Secret> values) { values_ = std::move(values); }
  /// False unless it creates or drops a secret.
  bool apply(const duckdb::SQLStatement& statement);

 private:
  Storages& storages_;
  std::vector<S3Secret> values_;
  std::map<string, uint32_t> numbers_;
};

}  // namespace bobbin
