#include "tables/iceberg/avro.h"
#include "tables/iceberg/manifest.h"

namespace bobbin::iceberg {
namespace {

PartitionSummary readSummary(AvroReader& in, const AvroType& type) {
  PartitionSummary summary;
  in.forEach(type, [&](const AvroType& field) {
    if (field.name == "contains_null")
      summary.hasNull = in.integer(field, 1) != 0;
    else if (field.name == "contains_nan")
      summary.mayHaveNan = in.integer(field, 1) != 0;
    else if (field.name == "lower_bound")
      summary.lower = in.bytes(field);
    else if (field.name == "upper_bound")
      summary.upper = in.bytes(field);
    else
      in.skip(field);
  });
  return summary;
}

void requireUnencrypted(AvroReader& in, const AvroType& field) {
  if (in.bytes(field)) refuse("Bobbin does not support encrypted files");
}

Manifest readListEntry(AvroReader& in, const AvroType& type) {
  Manifest manifest;
  in.forEach(type, [&](const AvroType& field) {
    const std::string& name = field.name;
    // Writers have spelled the counts in several ways.
    const size_t status = name.starts_with("existing_") ? 0 : name.starts_with("added_") ? 1 : 2;
    if (name == "manifest_path")
      manifest.location = in.bytes(field).value_or("");
    else if (name == "manifest_length")
      manifest.bytes = in.integer(field, kUnknown);
    else if (name == "partition_spec_id")
      manifest.specId = static_cast<int32_t>(in.integer(field, 0));
    else if (name == "content")
      manifest.holdsDeletes = in.integer(field, 0) != 0;
    else if (name == "sequence_number")
      manifest.sequence = in.integer(field, 0);
    else if (name == "min_sequence_number")
      manifest.leastSequence = in.integer(field, 0);
    else if (name == "added_snapshot_id")
      manifest.snapshotId = in.integer(field, 0);
    else if (name.ends_with("_files_count"))
      manifest.files.at(status) = in.integer(field, kUnknown);
    else if (name.ends_with("_rows_count"))
      manifest.rows.at(status) = in.integer(field, kUnknown);
    else if (name == "partitions")
      in.forEach(field, [&](const AvroType& item) { manifest.partitions.push_back(readSummary(in, item)); });
    else if (name == "key_metadata")
      requireUnencrypted(in, field);
    else
      in.skip(field);
  });
  pathOf(manifest.location);
  return manifest;
}

class EntryReader {
 public:
  EntryReader(AvroReader& in, const Manifest& manifest, const std::function<bool(const std::vector<Datum>&)>& isWanted)
      : in_(in),
        manifest_(manifest),
        isWanted_(isWanted),
        file_{.specId = manifest.specId,
              .rows = kUnknown,
              .snapshotId = manifest.snapshotId,
              .sequence = manifest.sequence,
              .fileSequence = manifest.sequence} {}

  void read(const AvroType& type) {
    in_.forEach(type, [&](const AvroType& field) {
      if (field.name == "status")
        file_.status = choice<DataFile::Status>(field);
      else if (field.name == "snapshot_id")
        file_.snapshotId = in_.integer(field, manifest_.snapshotId);
      else if (field.name == "sequence_number")
        file_.sequence = in_.integer(field, manifest_.sequence);
      else if (field.name == "file_sequence_number")
        file_.fileSequence = in_.integer(field, manifest_.sequence);
      else if (field.name == "data_file")
        in_.forEach(field, [&](const AvroType& part) { readPart(part); });
      else
        in_.skip(field);
    });
    if (file_.location.empty() || file_.rows < 0 || file_.bytes < 0) refuse("an entry lacks its file's path or size");
  }

  DataFile& file() { return file_; }
  bool isWanted() const { return isInPartition_; }

 private:
  template <typename OfThree>
  OfThree choice(const AvroType& field) {
    const int64_t number = in_.integer(field, 0);
    if (number < 0 || number > 2) refuse("an entry has the {} {}", field.name, number);
    return static_cast<OfThree>(number);
  }

  void readPart(const AvroType& part) {
    const std::string& name = part.name;
    if (!isInPartition_ && name != "file_path" && name != "record_count") return in_.skip(part);
    if (name == "file_path")
      file_.location = in_.bytes(part).value_or("");
    else if (name == "record_count")
      file_.rows = in_.integer(part, kUnknown);
    else if (name == "content")
      file_.content = choice<DataFile::Content>(part);
    else if (name == "file_format")
      file_.format = in_.bytes(part).value_or("");
    else if (name == "partition")
      readPartition(part);
    else if (name == "file_size_in_bytes")
      file_.bytes = in_.integer(part, kUnknown);
    else if (name == "column_sizes")
      readStats(part, &ColumnStats::bytes);
    else if (name == "value_counts")
      readStats(part, &ColumnStats::values);
    else if (name == "null_value_counts")
      readStats(part, &ColumnStats::nulls);
    else if (name == "nan_value_counts")
      readStats(part, &ColumnStats::nans);
    else if (name == "lower_bounds")
      readStats(part, &ColumnStats::lower);
    else if (name == "upper_bounds")
      readStats(part, &ColumnStats::upper);
    else if (name == "split_offsets")
      readNumbers(part, file_.splits);
    else if (name == "equality_ids")
      readNumbers(part, file_.equalityIds);
    else if (name == "key_metadata")
      requireUnencrypted(in_, part);
    else
      in_.skip(part);
  }

  void readPartition(const AvroType& type) {
    in_.forEach(type, [&](const AvroType& field) { file_.partition.push_back(in_.scalar(field)); });
    isInPartition_ = !isWanted_ || isWanted_(file_.partition);
  }

  void readNumbers(const AvroType& type, std::vector<int64_t>& numbers) {
    in_.forEach(type, [&](const AvroType& item) { numbers.push_back(in_.integer(item, 0)); });
  }

  template <typename Member>
  void readStats(const AvroType& type, Member ColumnStats::* member) {
    in_.forEach(type, [&](const AvroType& pair) {
      const auto id = static_cast<int32_t>(in_.integer(pair.parts.at(0), 0));
      auto stats = std::ranges::lower_bound(file_.stats, id, {}, &ColumnStats::field);
      if (stats == file_.stats.end() || stats->field != id) stats = file_.stats.insert(stats, {id});
      if constexpr (std::is_integral_v<Member>) {
        (*stats).*member = in_.integer(pair.parts.at(1), kUnknown);
      } else {
        (*stats).*member = in_.bytes(pair.parts.at(1));
      }
    });
  }

  AvroReader& in_;
  const Manifest& manifest_;
  const std::function<bool(const std::vector<Datum>&)>& isWanted_;
  DataFile file_;
  bool isInPartition_ = true;
};

/// Avro has no mark at its end, so a list that was cut between two blocks would be a table with fewer rows.
void requireComplete(const std::vector<Manifest>& manifests, const Snapshot& snapshot) {
  int64_t listed = 0;
  for (const Manifest& manifest : manifests) {
    if (manifest.liveFiles() == kUnknown) return;
    if (__builtin_add_overflow(listed, manifest.liveFiles(), &listed)) refuse("its counts of files are damaged");
  }
  const auto total = snapshot.summary.find("total-data-files");
  if (listed == 0 && total != snapshot.summary.end() && total->second != "0")
    refuse("it lists no file, but its snapshot has {}", total->second);
}

}  // namespace

std::vector<Manifest> readManifestList(const TableFiles& files, const Snapshot& snapshot) {
  std::vector<Manifest> manifests;
  for (const std::string& location : snapshot.manifests)
    manifests.push_back({.location = location, .specId = kUnknown, .snapshotId = snapshot.id});
  if (snapshot.manifestList.empty()) return manifests;
  return files.read(snapshot.manifestList, [&](const std::string& content) {
    readAvroFile(content, [&](AvroReader& in, const AvroType& type) { manifests.push_back(readListEntry(in, type)); });
    requireComplete(manifests, snapshot);
    return std::move(manifests);
  });
}

std::vector<DataFile> readManifest(const TableFiles& files, const Manifest& manifest,
                                   const std::function<bool(const std::vector<Datum>&)>& isWanted) {
  return files.read(manifest.location, [&](const std::string& content) {
    std::vector<DataFile> entries;
    int64_t live = 0;
    readAvroFile(content, [&](AvroReader& in, const AvroType& type) {
      EntryReader entry(in, manifest, isWanted);
      entry.read(type);
      if (entry.file().status == DataFile::Status::Deleted) return;
      ++live;
      if (entry.isWanted()) entries.push_back(std::move(entry.file()));
    });
    if (live < manifest.liveFiles()) refuse("it has {} of its {} entries", live, manifest.liveFiles());
    return entries;
  });
}

}  // namespace bobbin::iceberg
