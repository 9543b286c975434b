#pragma once

#include "duckdb/common/multi_file/multi_file_reader.hpp"
#include "engine/duck.h"

namespace bobbin {

/// DuckDB's hooks into a scan of many files, for all formats: which files it has, and how each is fitted to its
/// columns.
struct TableReader : duckdb::MultiFileReader {
  shared_ptr<duckdb::MultiFileList> CreateFileList(ClientContext& context, const vector<string>& paths,
                                                   const duckdb::FileGlobInput& input) override;
  using MultiFileReader::CreateFileList;
  bool Bind(duckdb::MultiFileOptions& options, duckdb::MultiFileList& files, vector<LogicalType>& types,
            vector<string>& names, duckdb::MultiFileReaderBindData& bound) override;
  duckdb::ReaderInitializeType InitializeReader(duckdb::MultiFileReaderData& file,
                                                const duckdb::MultiFileBindData& scan,
                                                const vector<duckdb::MultiFileColumnDefinition>& columns,
                                                const vector<duckdb::ColumnIndex>& wanted,
                                                optional_ptr<duckdb::TableFilterSet> filters, ClientContext& context,
                                                duckdb::MultiFileGlobalState& state) override;
  unique_ptr<duckdb::MultiFileReader> Copy() const override { return make_uniq<TableReader>(*this); }

  /// False where the rows only feed an aggregate, so that nobody can miss a column.
  bool showsRows = true;

 private:
  /// From listing to binding, which DuckDB does in turn but gives only the first a context.
  optional_ptr<ClientContext> context_;
};

/// Makes every reader of Parquet, CSV and JSON use it, and lets `FROM` name a directory or a bzip2 file.
void registerTableReader(duckdb::DatabaseInstance& database);

}  // namespace bobbin
