#pragma once

#include "duckdb/execution/operator/csv_scanner/csv_file_scanner.hpp"
#include "duckdb/execution/operator/csv_scanner/string_value_scanner.hpp"
#include "engine/duck.h"

namespace bobbin {

/// DuckDB forces the values past its sample into the types that it guessed, and so reads 1.5 as 2. This has it split
/// the lines only, and converts such columns itself. Thread-safe, with a `State` for each thread.
class CsvReader : public duckdb::CSVFileScan {
 public:
  struct State : duckdb::LocalTableFunctionState {
    unique_ptr<duckdb::StringValueScanner> scanner;
  };

  using CSVFileScan::CSVFileScan;

  void PrepareReader(ClientContext& context, duckdb::GlobalTableFunctionState& global) override;
  bool TryInitializeScan(ClientContext& context, duckdb::GlobalTableFunctionState& global,
                         duckdb::LocalTableFunctionState& local) override;
  void Scan(ClientContext& context, duckdb::GlobalTableFunctionState& global, duckdb::LocalTableFunctionState& local,
            DataChunk& chunk) override;

 private:
  class Column;

  bool isGuessed(idx_t column);
  bool canLose(const LogicalType& type) const;
  duckdb::StringValueResult& split(duckdb::StringValueScanner& scanner);

  /// By place in `file_types`.
  std::vector<bool> isChecked_;
  /// The same file with every type still set, by which a thread tells a record from a line inside quotes.
  shared_ptr<duckdb::CSVFileScan> typed_;
};

}  // namespace bobbin
