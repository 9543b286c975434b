#pragma once

#include "common/bytes.h"
#include "common/frame.h"
#include "engine/duck.h"

// A page is a run of batches of up to 2,048 rows. A batch is its row count and then, for each column, a
// ColumnHeader, a validity mask if it has a NULL, and its data: fixed-size values as they lie in memory, strings as
// lengths and then bytes, nested values in DuckDB's serialisation. Every part is padded to 8 bytes, so a reader
// points at values where they lie. Equal rows give equal bytes, which fingerprints rely on.
namespace bobbin {

/// Gathers rows into a page. For one thread.
class PageBuilder {
 public:
  explicit PageBuilder(const vector<LogicalType>& types);
  PageBuilder(PageBuilder&&) noexcept;
  ~PageBuilder();

  /// Appends `count` rows, picked by `rows`, of the chunk's first columns. `formats` are those of the chunk.
  void append(DataChunk& chunk, const duckdb::UnifiedVectorFormat* formats, const duckdb::sel_t* rows, idx_t count);
  void append(DataChunk& chunk);

  size_t size() const { return page_.size() + pendingBytes_; }
  /// The page so far. `clear` starts the next.
  std::string_view finish();
  void clear() { page_.clear(); }

 private:
  class Column;

  void closeBatch();

  std::vector<Column> columns_;
  idx_t rows_ = 0;
  size_t pendingBytes_ = 0;
  std::string page_;
};

/// Reads a page's batches. Damage that got past the checksum throws, and never reads outside the page.
/// For one thread.
class PageScanner {
 public:
  explicit PageScanner(Page page);
  static PageScanner copyOf(std::string_view bytes);

  /// Fills `chunk`, which must be reset, with some `columns` of the next batch. Its values last as long as the scanner.
  bool next(const vector<LogicalType>& storedTypes, const vector<idx_t>& columns, DataChunk& chunk);

 private:
  duckdb::buffer_ptr<duckdb::VectorBuffer> owner_;
  ByteReader rest_{{}};
};

vector<idx_t> allColumns(idx_t count);

/// Calls `visit` with every row of a page file.
void forEachRow(const fs::path& file, const vector<LogicalType>& types,
                const std::function<void(const vector<Value>&)>& visit);

}  // namespace bobbin
