#include "tables/iceberg/changes.h"

#include <boost/pfr/core.hpp>

#include "common/bytes.h"

namespace bobbin::iceberg {
namespace {

/// Members are stored by their position, so raise this, and keep a reader of the old, with any change to them.
constexpr char kChangesFormat = 1;

template <typename Value>
concept Optional = requires(Value value) { value.has_value(); };
template <typename Value>
concept Sequence = requires(Value value) { value.resize(0); };

template <typename Value>
void packInto(std::string& out, const Value& value) {
  if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
    out += asBytes(value);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    out.append(asBytes(value.size())).append(value);
  } else if constexpr (std::is_same_v<Value, Json>) {
    packInto(out, value.dump());
  } else if constexpr (std::is_same_v<Value, Datum>) {
    packInto(out, partitionKeyOf({value}));
  } else if constexpr (std::is_same_v<Value, Metadata>) {
    packInto(out, value.json);
  } else if constexpr (Optional<Value>) {
    packInto(out, value.has_value());
    if (value) packInto(out, *value);
  } else if constexpr (Sequence<Value>) {
    packInto(out, value.size());
    for (const auto& item : value) packInto(out, item);
  } else {
    boost::pfr::for_each_field(value, [&](const auto& member) { packInto(out, member); });
  }
}

template <typename Value>
void unpackFrom(ByteReader& in, Value& value) {
  if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
    value = in.read<Value>();
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = in.take(in.read<size_t>());
  } else if constexpr (std::is_same_v<Value, Json>) {
    value = Json::parse(in.take(in.read<size_t>()));
  } else if constexpr (std::is_same_v<Value, Datum>) {
    value = partitionFromKey(in.take(in.read<size_t>())).at(0);
  } else if constexpr (std::is_same_v<Value, Metadata>) {
    unpackFrom(in, value.json);
  } else if constexpr (Optional<Value>) {
    if (in.read<bool>()) unpackFrom(in, value.emplace());
  } else if constexpr (Sequence<Value>) {
    value.resize(in.read<size_t>());
    for (auto& item : value) unpackFrom(in, item);
  } else {
    boost::pfr::for_each_field(value, [&](auto& member) { unpackFrom(in, member); });
  }
}

std::vector<Manifest> manifestsOf(const TableFiles& files, const std::optional<Snapshot>& snapshot, bool ofDeletes) {
  std::vector<Manifest> manifests = snapshot ? readManifestList(files, *snapshot) : std::vector<Manifest>();
  std::erase_if(manifests, [&](const Manifest& manifest) { return manifest.holdsDeletes != ofDeletes; });
  return manifests;
}

}  // namespace

void TableChange::noteRead(const Predicate& predicate) {
  constexpr size_t kMostReads = 100;
  const auto packed = [](const Predicate& each) {
    std::string bytes;
    packInto(bytes, each);
    return bytes;
  };
  if (std::ranges::count(reads, packed(predicate), packed) == 0) reads.push_back(predicate);
  if (reads.size() > kMostReads) reads.assign(1, Predicate());
}

Metadata TableChange::metadata() const {
  Metadata changed = base;
  for (const Json& update : updates) changed.apply(update);
  return changed;
}

bool Changes::writes() const {
  return std::ranges::any_of(tables, &TableChange::writes) || !views.empty() || !newSchemas.empty() ||
         !droppedSchemas.empty();
}

std::string Changes::pack() const {
  if (tables.empty() && !writes()) return "";
  std::string bytes(1, kChangesFormat);
  packInto(bytes, *this);
  return bytes;
}

Changes Changes::unpack(std::string_view bytes) {
  Changes changes;
  if (bytes.empty()) return changes;
  ByteReader in(bytes);
  if (in.read<char>() != kChangesFormat) refuse("the transaction was stored by a newer version of Bobbin");
  unpackFrom(in, changes);
  return changes;
}

TableState TableState::after(const TableChange& change) {
  TableState state{.metadata = change.metadata(), .added = change.added};
  state.schema = state.metadata.schema();
  if (!change.removesAll) state.snapshot = change.base.currentSnapshot();
  for (const DataFile& file : change.removed) state.removed.insert(file.location);
  return state;
}

std::vector<DataFile> TableState::dataFiles(const TableFiles& files, const Predicate& predicate) const {
  const Pruner pruner(metadata, predicate);
  std::vector<DataFile> found = filesMatching(files, manifestsOf(files, snapshot, false), pruner);
  std::erase_if(found, [&](const DataFile& file) { return removed.contains(file.location); });
  std::ranges::copy_if(added, std::back_inserter(found), [&](const DataFile& file) { return pruner.mayMatch(file); });
  return found;
}

std::vector<DataFile> TableState::deleteFiles(const TableFiles& files) const {
  return filesMatching(files, manifestsOf(files, snapshot, true), Pruner(metadata, {}));
}

}  // namespace bobbin::iceberg
