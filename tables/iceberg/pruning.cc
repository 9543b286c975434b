#include "tables/iceberg/pruning.h"

#include <cmath>

#include "common/parallel.h"

namespace bobbin::iceberg {

using enum Predicate::Test;

/// What is known of some values. A bound that is none is not known.
struct Pruner::Range {
  Datum lower;
  Datum upper;
  bool mayHaveNull = true;
  bool mayHaveNan = false;
  /// Other than those two.
  bool mayHaveValue = true;

  static Range of(const Datum& value) {
    const bool isNan = std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
    return {value, value, isNone(value), isNan, !isNone(value) && !isNan};
  }

  bool mayMatch(Predicate::Test test, const Datum& value) const {
    if (test == IsNull) return mayHaveNull;
    if (test == IsNotNull) return mayHaveValue || mayHaveNan;
    if (mayHaveNan && (test == NotEqual || test == Greater || test == AtLeast)) return true;
    if (!mayHaveValue) return false;
    // A comparison with a bound that is NaN is false, so that one prunes nothing either.
    const bool hasLower = lower.index() == value.index();
    const bool hasUpper = upper.index() == value.index();
    switch (test) {
      case Equal:
        return !(hasLower && lower > value) && !(hasUpper && upper < value);
      case NotEqual:
        return lower != value || upper != value;
      case Less:
        return !(hasLower && lower >= value);
      case AtMost:
        return !(hasLower && lower > value);
      case Greater:
        return !(hasUpper && upper <= value);
      default:
        return !(hasUpper && upper < value);
    }
  }

  bool allMatch(Predicate::Test test, const Datum& value) const {
    static const std::map<Predicate::Test, Predicate::Test> kOpposites = {
        {IsNull, IsNotNull}, {IsNotNull, IsNull}, {Equal, NotEqual}, {NotEqual, Equal},
        {Less, AtLeast},     {AtLeast, Less},     {Greater, AtMost}, {AtMost, Greater}};
    return (test == IsNull || !mayHaveNull) && !mayMatch(kOpposites.at(test), value);
  }
};

namespace {

bool holds(const Predicate& predicate, const std::function<bool(const Predicate&)>& testHolds) {
  const auto partHolds = [&](const Predicate& part) { return holds(part, testHolds); };
  if (predicate.test == All) return std::ranges::all_of(predicate.parts, partHolds);
  return predicate.test == Any ? std::ranges::any_of(predicate.parts, partHolds) : testHolds(predicate);
}

Datum boundOf(const Type& type, const std::optional<std::string>& bytes) {
  // Java has ordered UUIDs as signed numbers.
  return bytes && type.kind != Type::Kind::Uuid ? datumFromBytes(type, *bytes) : Datum();
}

}  // namespace

Pruner::Pruner(const Metadata& table, Predicate predicate) : predicate_(std::move(predicate)) {
  noteTypes(table, predicate_);
  if (types_.empty()) return;
  for (const Json& spec : table.json.at("partition-specs")) specs_[spec.at("spec-id")] = table.spec(spec.at("spec-id"));
}

void Pruner::noteTypes(const Metadata& table, const Predicate& predicate) {
  if (predicate.test > Any && !types_.contains(predicate.field))
    types_[predicate.field] = table.field(predicate.field).type;
  for (const Predicate& part : predicate.parts) noteTypes(table, part);
}

bool Pruner::partitionsMayMatch(const Predicate& test, int32_t specId,
                                const std::function<Range(size_t)>& rangeAt) const {
  const auto spec = specs_.find(specId);
  for (size_t index = 0; spec != specs_.end() && index < spec->second.size(); ++index) {
    const PartitionField& field = spec->second[index];
    const Transform::Kind kind = field.transform.kind;
    if (field.sourceId != test.field || kind == Transform::Kind::Void || kind == Transform::Kind::Unknown) continue;
    Predicate::Test projected = test.test;
    Datum value = test.value;
    if (kind != Transform::Kind::Identity && projected > Equal) {
      if (projected == NotEqual || !field.transform.keepsOrder()) continue;
      // Less than midnight is the day before at most.
      if (auto* number = std::get_if<__int128>(&value))
        *number += projected == Less ? -1 : projected == Greater ? 1 : 0;
      projected = projected <= AtMost ? AtMost : AtLeast;
    }
    if (!rangeAt(index).mayMatch(projected, field.transform.apply(field.sourceType, value))) return false;
  }
  return true;
}

bool Pruner::mayMatch(const Manifest& manifest) const {
  const auto rangeAt = [&](size_t index) -> Range {
    if (index >= manifest.partitions.size()) return {.mayHaveNan = true};
    const PartitionSummary& summary = manifest.partitions[index];
    const Type type = specs_.at(manifest.specId)[index].type();
    return {boundOf(type, summary.lower), boundOf(type, summary.upper), summary.hasNull,
            type.isFloating() && summary.mayHaveNan};
  };
  return manifest.liveFiles() != 0 &&
         holds(predicate_, [&](const Predicate& test) { return partitionsMayMatch(test, manifest.specId, rangeAt); });
}

bool Pruner::mayMatch(int32_t specId, const std::vector<Datum>& partition) const {
  const auto rangeAt = [&](size_t index) { return Range::of(partition.at(index)); };
  return holds(predicate_, [&](const Predicate& test) { return partitionsMayMatch(test, specId, rangeAt); });
}

Pruner::Range Pruner::rangeIn(const DataFile& file, int32_t field) const {
  const auto spec = specs_.find(file.specId);
  for (size_t index = 0; spec != specs_.end() && index < spec->second.size(); ++index) {
    const PartitionField& partition = spec->second[index];
    if (partition.sourceId == field && partition.transform.kind == Transform::Kind::Identity)
      return Range::of(file.partition.at(index));
  }
  const Type& type = types_.at(field);
  const auto stats = std::ranges::find(file.stats, field, &ColumnStats::field);
  if (stats == file.stats.end() || file.content != DataFile::Content::Rows) return {.mayHaveNan = type.isFloating()};
  const bool isAllNull = stats->values != kUnknown && stats->nulls == stats->values;
  return {boundOf(type, stats->lower), boundOf(type, stats->upper), stats->nulls != 0,
          type.isFloating() && stats->nans != 0 && !isAllNull, !isAllNull};
}

bool Pruner::mayMatch(const DataFile& file) const {
  const auto rangeAt = [&](size_t index) { return Range::of(file.partition.at(index)); };
  return holds(predicate_, [&](const Predicate& test) {
    return rangeIn(file, test.field).mayMatch(test.test, test.value) && partitionsMayMatch(test, file.specId, rangeAt);
  });
}

bool Pruner::allRowsMatch(const DataFile& file) const {
  return holds(predicate_,
               [&](const Predicate& test) { return rangeIn(file, test.field).allMatch(test.test, test.value); });
}

std::vector<DataFile> filesMatching(const TableFiles& files, std::vector<Manifest> manifests, const Pruner& pruner) {
  std::erase_if(manifests, [&](const Manifest& manifest) { return !pruner.mayMatch(manifest); });
  std::vector<std::vector<DataFile>> found(manifests.size());
  inParallel(manifests.size(), manifests.empty() ? 1 : files.readsAtOnce(manifests[0].location), [&](size_t index) {
    const Manifest& manifest = manifests[index];
    found[index] = readManifest(files, manifest, [&](const std::vector<Datum>& partition) {
      return pruner.mayMatch(manifest.specId, partition);
    });
    std::erase_if(found[index], [&](const DataFile& file) { return !pruner.mayMatch(file); });
  });
  std::vector<DataFile> all;
  for (std::vector<DataFile>& some : found) std::ranges::move(some, std::back_inserter(all));
  std::ranges::sort(all, {}, [](const DataFile& file) { return std::tie(file.sequence, file.location); });
  return all;
}

}  // namespace bobbin::iceberg
