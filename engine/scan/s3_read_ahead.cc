#include "engine/scan/s3_read_ahead.h"

#include "common/units.h"
#include "duckdb/planner/filter/conjunction_filter.hpp"
#include "duckdb/planner/filter/constant_filter.hpp"

namespace bobbin {
namespace {

using duckdb::ParquetColumnSchema;
using ChunkList = duckdb::vector<duckdb_parquet::ColumnChunk>;

constexpr idx_t kFilesAhead = 24;
constexpr size_t kGroupsAhead = 64;

void addChunks(const ParquetColumnSchema& column, const duckdb::ColumnIndex& wanted, const ChunkList& chunks,
               std::vector<Extent>& extents) {
  if (column.children.empty()) {
    if (column.column_index >= chunks.size()) return;
    const duckdb_parquet::ColumnMetaData& chunk = chunks[column.column_index].meta_data;
    const bool hasDictionary = chunk.__isset.dictionary_page_offset && chunk.dictionary_page_offset > 0;
    extents.push_back({static_cast<uint64_t>(hasDictionary ? chunk.dictionary_page_offset : chunk.data_page_offset),
                       static_cast<uint64_t>(chunk.total_compressed_size)});
  } else if (column.type.id() == LogicalTypeId::STRUCT && wanted.HasChildren()) {
    for (const duckdb::ColumnIndex& field : wanted.GetChildIndexes()) {
      if (field.GetPrimaryIndex() < column.children.size())
        addChunks(column.children[field.GetPrimaryIndex()], field, chunks, extents);
    }
  } else {
    for (const ParquetColumnSchema& child : column.children) addChunks(child, duckdb::ColumnIndex(0), chunks, extents);
  }
}

bool consultsBloomFilter(const duckdb::TableFilter& filter) {
  if (const auto* conjunction = dynamic_cast<const duckdb::ConjunctionFilter*>(&filter)) {
    return std::ranges::any_of(conjunction->child_filters,
                               [](const auto& child) { return consultsBloomFilter(*child); });
  }
  return filter.filter_type == duckdb::TableFilterType::CONSTANT_COMPARISON &&
         filter.Cast<duckdb::ConstantFilter>().comparison_type == ExpressionType::COMPARE_EQUAL;
}

/// What `reader` would read of a group of `file`. Only a guess: what it misses is fetched when it is read.
std::vector<Extent> extentsRead(duckdb::ParquetReader& reader, duckdb::ParquetReader& file, idx_t group) {
  const ChunkList& chunks = file.GetFileMetadata()->row_groups[group].columns;
  std::vector<Extent> extents;
  for (idx_t index = 0; index < reader.column_indexes.size(); ++index) {
    const duckdb::ColumnIndex& wanted = reader.column_indexes[index];
    if (wanted.GetPrimaryIndex() >= reader.root_schema->children.size()) continue;
    const ParquetColumnSchema& model = reader.root_schema->children[wanted.GetPrimaryIndex()];
    const auto column = std::ranges::find(file.root_schema->children, model.name, &ParquetColumnSchema::name);
    if (column == file.root_schema->children.end() || column->schema_type != duckdb::ParquetColumnSchemaType::COLUMN)
      continue;
    addChunks(*column, wanted, chunks, extents);
    if (!reader.filters || !reader.filters->filters.contains(index) || column->type != model.type ||
        column->type.IsNested() || reader.expression_map.contains(wanted.GetPrimaryIndex())) {
      continue;
    }
    const duckdb::TableFilter& filter = *reader.filters->filters.at(index);
    const auto statistics = column->Stats(*file.GetFileMetadata(), file.parquet_options, group, chunks);
    if (statistics && filter.CheckStatistics(*statistics) == duckdb::FilterPropagateResult::FILTER_ALWAYS_FALSE)
      return {};
    const duckdb_parquet::ColumnMetaData& chunk = chunks[column->column_index].meta_data;
    if (chunk.__isset.bloom_filter_length && consultsBloomFilter(filter)) {
      extents.push_back(
          {static_cast<uint64_t>(chunk.bloom_filter_offset), static_cast<uint64_t>(chunk.bloom_filter_length)});
    }
  }
  return extents;
}

/// Cuts them off at `end`, and joins those whose gap costs less than a request.
std::vector<Extent> asRequests(std::vector<Extent> extents, uint64_t end) {
  constexpr uint64_t kCheapGap = 256 * kKiB;
  std::ranges::sort(extents, {}, &Extent::offset);
  std::vector<Extent> requests;
  for (const Extent& extent : extents) {
    if (extent.offset >= end) break;
    if (requests.empty() || extent.offset > requests.back().end() + kCheapGap) requests.push_back({extent.offset});
    Extent& last = requests.back();
    last.size = std::max(last.end(), extent.offset + std::min(extent.size, end - extent.offset)) - last.offset;
  }
  return requests;
}

}  // namespace

S3ReadAhead::S3ReadAhead(ClientContext& context, JobFileSystem& files, vector<Fragment> fragments, bool isParquet)
    : context_(context), files_(files), fragments_(std::move(fragments)), isParquet_(isParquet) {
  expectOpenings(0);
}

void S3ReadAhead::beforeFile(idx_t fragment) {
  const std::lock_guard lock(mutex_);
  expectOpenings(fragment);
}

void S3ReadAhead::expectOpenings(idx_t firstFragment) {
  // Other threads may still be in the files just before.
  std::erase_if(openings_, [&](const auto& entry) { return entry.first + kFilesAhead < firstFragment; });
  nextOpening_ = std::max(nextOpening_, firstFragment);
  for (; nextOpening_ < std::min(fragments_.size(), firstFragment + kFilesAhead); ++nextOpening_) {
    const Fragment& fragment = fragments_[nextOpening_];
    if (!isS3Path(fragment.path)) continue;
    if (isParquet_ && nextOpening_ > 0 && fragments_[nextOpening_ - 1].path == fragment.path) {
      openings_[nextOpening_] = openings_[nextOpening_ - 1];
      continue;
    }
    const uint64_t textBytes = std::min(fragment.end - fragment.begin, files_.readAheadBytes / (2 * kFilesAhead));
    const Extent opening = isParquet_ ? likelyFooter(fragment.fileSize) : Extent{fragment.begin, textBytes};
    openings_[nextOpening_] = files_.openObject(fragment.path)->expect({opening});
  }
}

bool S3ReadAhead::expectNextGroup(duckdb::ParquetReader& reader) {
  auto& [index, group] = next_;
  if (index >= nextOpening_ || !isS3Path(fragments_[index].path)) return false;
  const Fragment& fragment = fragments_[index];
  try {
    if (!footer_ || footer_->file.path != fragment.path)
      footer_ = make_uniq<duckdb::ParquetReader>(context_, fragment.path, reader.parquet_options);
  } catch (const std::exception&) {
    return false;  // The scan says what is wrong with the file, if it gets that far.
  }
  group = std::max(group, fragment.begin);
  if (group >= std::min(fragment.end, footer_->NumRowGroups())) {
    next_ = {index + 1, 0};
    return true;
  }
  std::vector<Extent> requests =
      asRequests(extentsRead(reader, *footer_, group), likelyFooter(fragment.fileSize).offset);
  // DuckDB then reads the group by itself, in memory that it counts.
  if (totalSize(requests) > files_.readAheadBytes) requests.clear();
  const uint64_t bytes = totalSize(requests);
  if (groupBytes_ + bytes > files_.readAheadBytes) return false;
  if (bytes > 0) groups_.push_back({next_, bytes, files_.openObject(fragment.path)->expect(requests)});
  groupBytes_ += bytes;
  ++group;
  return true;
}

Prefetch S3ReadAhead::beforeRowGroup(duckdb::ParquetReader& reader, idx_t fragment, idx_t group) {
  const std::lock_guard lock(mutex_);
  const Place place{fragment, group};
  const auto takeFirst = [&] {
    Group first = std::move(groups_.front());
    groups_.pop_front();
    groupBytes_ -= first.bytes;
    return first.columns;
  };
  while (!groups_.empty() && groups_.front().place < place) takeFirst();
  next_ = std::max(next_, place);
  while (groups_.size() < kGroupsAhead && expectNextGroup(reader)) {
  }
  return !groups_.empty() && groups_.front().place == place ? takeFirst() : nullptr;
}

}  // namespace bobbin
