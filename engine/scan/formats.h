#pragma once

#include "duckdb/common/multi_file/multi_file_function.hpp"
#include "engine/scan/file_scan.h"

// Each format's part of a scan. `describe` gives what its reader decided at binding. `restore` sets `interface` and
// `bind_data` from that, in a TaskScan whose other fields are filled.
namespace bobbin {

class S3ReadAhead;

struct TaskScan : duckdb::MultiFileBindData {
  /// DuckDB may drop files from the list, so each entry carries its fragment's index.
  static constexpr const char* kFragmentIndex = "bobbin_fragment";

  static idx_t indexOf(const duckdb::OpenFileInfo& file) {
    return duckdb::UBigIntValue::Get(file.extended_info->options.at(kFragmentIndex));
  }
  /// For a file that the scan is about to open.
  static const Fragment& fragmentOf(const duckdb::MultiFileBindData& scan, const duckdb::OpenFileInfo& file);

  /// Null unless the files are on S3.
  std::shared_ptr<S3ReadAhead> readAhead;
  vector<Fragment> fragments;
  duckdb::table_function_t read = nullptr;
  std::atomic<uint64_t>* rowsRead = nullptr;
};

string describeParquet(LogicalGet& get);
void restoreParquet(ClientContext& context, const string& description, TaskScan& scan);

string describeCsv(LogicalGet& get);
void restoreCsv(ClientContext& context, const string& description, TaskScan& scan);

string describeJson(LogicalGet& get);
void restoreJson(ClientContext& context, const string& description, TaskScan& scan);

/// How one CSV file of a scan is read.
struct CsvDialect {
  /// For `Fragment::dialect`.
  string packed;
  /// False if records cannot be told apart by quotes and line feeds alone.
  bool splittable = false;
  char delimiter = ',';
  char quote = '\0';
  idx_t leadingLines = 0;
};

/// Nothing if the file is left to be sniffed by the task that reads it, unless `sniff` asks to do that now.
std::optional<CsvDialect> csvDialectOf(ClientContext& context, duckdb::MultiFileBindData& scan, idx_t fileIndex,
                                       const string& path, bool sniff);

/// Whether the file is plain text with one JSON value to a line.
bool isJsonLines(ClientContext& context, duckdb::MultiFileBindData& scan, const string& path);

bool isCompressed(const string& path, duckdb::FileCompressionType option);

}  // namespace bobbin
