#include "planner/lake/file_stats.h"

#include <ranges>

namespace bobbin::lake {
namespace {

using iceberg::Datum;

constexpr size_t kLongestBound = 64;

Datum storedBoundOf(const iceberg::Type& type, duckdb_parquet::Type::type stored, const string& bytes) {
  const bool isInteger = stored == duckdb_parquet::Type::INT32 || stored == duckdb_parquet::Type::INT64;
  return iceberg::datumFromBytes(isInteger ? iceberg::Type{iceberg::Type::Kind::Long} : type, bytes);
}

string shortLowerBound(string bound) {
  size_t length = std::min(bound.size(), kLongestBound);
  while (length > 0 && length < bound.size() && (bound[length] & 0xC0) == 0x80) --length;
  bound.resize(length);
  return bound;
}

std::optional<string> shortUpperBound(string bound) {
  if (bound.size() <= kLongestBound) return bound;
  bound.resize(kLongestBound);
  // Only ASCII stays UTF-8 whenever it is raised.
  while (!bound.empty() && static_cast<uint8_t>(bound.back()) >= 0x7F) bound.pop_back();
  if (bound.empty()) return std::nullopt;
  ++bound.back();
  return bound;
}

void setBounds(iceberg::ColumnStats& stats, const iceberg::Type& type, Datum lower, Datum upper) {
  if (type.isFloating()) {
    // DuckDB writes no bounds where there is a NaN. Java orders the two zeros.
    stats.nans = 0;
    if (lower == Datum(0.0)) lower = -0.0;
    if (upper == Datum(0.0)) upper = 0.0;
  }
  stats.lower = iceberg::bytesOfDatum(type, lower);
  stats.upper = iceberg::bytesOfDatum(type, upper);
  if (type.kind != iceberg::Type::Kind::String && type.kind != iceberg::Type::Kind::Binary) return;
  stats.lower = shortLowerBound(*stats.lower);
  stats.upper = shortUpperBound(*stats.upper);
}

iceberg::ColumnStats statsOfColumn(const duckdb_parquet::FileMetaData& footer, size_t leaf,
                                   const iceberg::Field& field) {
  iceberg::ColumnStats stats{.field = field.id, .bytes = 0, .values = footer.num_rows, .nulls = 0};
  Datum lower;
  Datum upper;
  bool hasBounds = true;
  for (const duckdb_parquet::RowGroup& group : footer.row_groups) {
    const duckdb_parquet::ColumnMetaData& chunk = group.columns.at(leaf).meta_data;
    const duckdb_parquet::Statistics& known = chunk.statistics;
    stats.bytes += chunk.total_compressed_size;
    stats.nulls = stats.nulls >= 0 && known.__isset.null_count ? stats.nulls + known.null_count : iceberg::kUnknown;
    if (known.__isset.null_count && known.null_count == group.num_rows) continue;
    const Datum least = known.__isset.min_value ? storedBoundOf(field.type, chunk.type, known.min_value) : Datum();
    const Datum most = known.__isset.max_value ? storedBoundOf(field.type, chunk.type, known.max_value) : Datum();
    // A comparison with NaN fails too.
    hasBounds = hasBounds && !iceberg::isNone(least) && least <= most;
    if (iceberg::isNone(lower) || least < lower) lower = least;
    if (most > upper) upper = most;
  }
  if (hasBounds && !iceberg::isNone(lower)) setBounds(stats, field.type, lower, upper);
  return stats;
}

}  // namespace

void describeFile(iceberg::DataFile& file, const duckdb_parquet::FileMetaData& footer, const FieldOfColumn& fieldOf) {
  file.rows = footer.num_rows;
  for (const duckdb_parquet::RowGroup& group : footer.row_groups) {
    const duckdb_parquet::ColumnMetaData& first = group.columns.at(0).meta_data;
    file.splits.push_back(first.dictionary_page_offset > 0 ? first.dictionary_page_offset : first.data_page_offset);
  }
  size_t leaf = 0;
  // The schema is a tree, listed parents first.
  int64_t nestedLeft = 0;
  for (const duckdb_parquet::SchemaElement& column : footer.schema | std::views::drop(1)) {
    const bool isOnTop = nestedLeft == 0;
    nestedLeft += column.num_children - (isOnTop ? 0 : 1);
    if (column.num_children > 0) continue;
    const iceberg::Field* field = isOnTop ? fieldOf(column) : nullptr;
    if (field && !field->type.isNested()) file.stats.push_back(statsOfColumn(footer, leaf, *field));
    ++leaf;
  }
}

}  // namespace bobbin::lake
