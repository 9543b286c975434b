#include "tables/iceberg/commit.h"

#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "common/file.h"
#include "common/secret.h"
#include "tables/iceberg/avro.h"

namespace bobbin::iceberg {
namespace {

using Outcome = Publication::Outcome;

/// Its next swap breaks off, before or after it has taken effect.
class BreakingCatalog : public Catalog {
 public:
  BreakingCatalog(Catalog& real, bool lands) : real_(real), lands_(lands) {}

  std::vector<std::string> schemas() override { return real_.schemas(); }
  std::vector<std::string> tables(const std::string& schema) override { return real_.tables(schema); }
  std::vector<std::string> views(const std::string& schema) override { return real_.views(schema); }
  std::optional<StoredTable> load(const Name& name) override { return real_.load(name); }
  std::optional<View> loadView(const Name& name) override { return real_.loadView(name); }
  Metadata draftTable(const Name& name, const Type& schema, int32_t last) override {
    return real_.draftTable(name, schema, last);
  }
  bool hasCommitted(const Changes& changes) override { return real_.hasCommitted(changes); }
  bool swapIn(const Changes& changes, std::vector<TableSwap>& tables) override {
    if (lands_) real_.swapIn(changes, tables);
    throw NetworkError("the connection broke");
  }

 private:
  Catalog& real_;
  const bool lands_;
};

class TableTest : public testing::Test {
 protected:
  TableTest() {
    TableChange made{std::nullopt, name, catalog->draftTable(name, {.fields = {{1, "p", {Type::Kind::Long}}}}, 1)};
    made.updates = made.base.updatesFor(PartitionSpec{{0, "p", 1}});
    EXPECT_EQ(commitOf(made), Outcome::Published);
  }
  ~TableTest() override { removeTree(home); }

  TableChange append(int64_t partition) {
    TableChange change{name, name, catalog->load(name).value().metadata.withoutHistory()};
    change.snapshotId = ++snapshots;
    const std::string bound = bytesOfDatum({Type::Kind::Long}, __int128{partition});
    change.added.push_back({.location = fmt::format("/{}.parquet", snapshots),
                            .specId = 1,
                            .partition = {__int128{partition}},
                            .rows = 1,
                            .stats = {{1, 8, 1, 0, kUnknown, bound, bound}},
                            .splits = {4}});
    return change;
  }
  TableChange replace(int64_t partition) {
    TableChange change = append(partition);
    change.noteRead({Predicate::Test::Equal, 1, __int128{partition}});
    change.removed = filesWhere(change.reads[0]);
    return change;
  }
  std::vector<DataFile> filesWhere(const Predicate& predicate = {}) {
    return TableState::after({.base = catalog->load(name).value().metadata}).dataFiles(files, predicate);
  }
  Outcome commitOf(const TableChange& change) {
    return commit(settings, storages, Changes{randomHex(8), {change}}.pack()).outcome;
  }

  const std::string home = testing::TempDir() + randomHex(8);
  const LakeSettings settings{home, "sqlite://" + home + "/catalog.sqlite"};
  const Name name{"main", "t"};
  Storages storages;
  const TableFiles files{storages};
  const std::unique_ptr<Catalog> catalog = openCatalog(settings, files);
  int64_t snapshots = 0;
};

TEST_F(TableTest, AppendsThatBeganTogetherAllLandAndTheirManifestsAreMerged) {
  std::vector<TableChange> appends;
  for (int64_t partition = 0; partition < 40; ++partition) appends.push_back(append(partition));
  for (const TableChange& change : appends) EXPECT_EQ(commitOf(change), Outcome::Published);
  EXPECT_EQ(filesWhere().size(), 40U);
  const StoredTable table = catalog->load(name).value();
  EXPECT_EQ(Metadata::readPresent(files, table.metadataLocation).json, table.metadata.withoutHistory().json);
  EXPECT_LT(readManifestList(files, catalog->load(name).value().metadata.currentSnapshot().value()).size(), 20U);
}

TEST_F(TableTest, OnlyChangesToWhatItReadConflict) {
  commitOf(append(1));
  commitOf(append(2));
  const std::array rivals{replace(1), replace(2), replace(1)};
  EXPECT_EQ(commitOf(rivals[0]), Outcome::Published);
  EXPECT_EQ(commitOf(rivals[1]), Outcome::Published);
  EXPECT_EQ(commitOf(rivals[2]), Outcome::Abandoned);
  EXPECT_EQ(filesWhere().size(), 2U);
}

TEST_F(TableTest, ACommitThatBrokeOffTakesEffectOnceWhateverCameSince) {
  for (const bool lands : {false, true}) {
    const size_t before = filesWhere().size();
    const Changes changes{randomHex(8), {append(1)}};
    BreakingCatalog breaking(*catalog, lands);
    EXPECT_EQ(commit(breaking, files, changes).outcome, Outcome::Interrupted);
    TableChange later = append(2);
    later.expireBeforeMs = INT64_MAX;
    commitOf(later);
    for (int repeats = 0; repeats < 2; ++repeats)
      EXPECT_EQ(commit(*catalog, files, changes).outcome, Outcome::Published);
    EXPECT_EQ(filesWhere().size(), before + 2);
  }
}

/// The same records with no compression, so that damage reaches their reader.
std::string withoutCodec(const std::string& file) {
  AvroReader in(file);
  std::string plain(in.raw().take(4));
  const auto addNumber = [&](int64_t value) {
    auto rest = static_cast<uint64_t>(value) << 1;
    for (; rest > 0x7F; rest >>= 7) plain += static_cast<char>(rest | 0x80);
    plain += static_cast<char>(rest);
  };
  const auto addCounted = [&](std::string_view bytes) {
    addNumber(std::ssize(bytes));
    plain += bytes;
  };
  const int64_t entries = in.number();
  addNumber(entries);
  for (int64_t left = 2 * entries; left > 0; --left) {
    const std::string_view text = in.counted();
    addCounted(text == "deflate" ? "null" : text);
  }
  plain += in.raw().take(17);
  addNumber(in.number());
  addCounted(inflated(in.counted(), false));
  return plain.append(in.raw().rest());
}

TEST_F(TableTest, DamagedMetadataIsAnErrorOrReadsAsSomething) {
  commitOf(append(1));
  const StoredTable table = catalog->load(name).value();
  const Snapshot snapshot = table.metadata.currentSnapshot().value();
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must be repeatable.
  std::mt19937 chance(1);
  for (const std::string& location :
       {table.metadataLocation, snapshot.manifestList, readManifestList(files, snapshot).at(0).location}) {
    const std::string stored = readFile(pathOf(location));
    const std::string plain = location.ends_with(".avro") ? withoutCodec(stored) : stored;
    int refusals = 0;
    for (int round = 0; round < 1500; ++round) {
      std::string bytes = round % 4 == 0 ? stored : plain;
      // The records are at the end, after a long schema.
      const size_t at = bytes.size() - 1 - (chance() % (round % 2 == 0 ? bytes.size() : 100));
      bytes.replace(at, chance() % 3,
                    std::string(chance() % 3, static_cast<char>(round % 3 == 0 ? '0' + (chance() % 10) : chance())));
      std::ofstream(pathOf(location)) << bytes;
      try {
        Metadata::readPresent(files, table.metadataLocation);
        EXPECT_LE(filesWhere({Predicate::Test::Equal, 1, __int128{1}}).size(), 1U);
      } catch (const std::exception&) {
        ++refusals;
      }
    }
    EXPECT_GT(refusals, 300);
    std::ofstream(pathOf(location)) << plain;
    ASSERT_EQ(filesWhere().size(), 1U);
  }
}

}  // namespace
}  // namespace bobbin::iceberg
