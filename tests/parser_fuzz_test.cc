// Seeded fuzzing of the parsers that read bytes from outside. BOBBIN_FUZZ_ROUNDS runs more than CI's slice, and is
// best combined with --config=asan.

#include <gtest/gtest.h>

#include <random>

#include "common/error.h"
#include "engine/page_codec.h"
#include "engine/scan/csv_diagnosis.h"
#include "engine/scan/text_split.h"
#include "exchange/local/fetch_protocol.h"
#include "exchange/shuffle_index.h"
#include "protocol/job_spec.h"

namespace bobbin {
namespace {

class TextFile : public ObjectReader {
 public:
  explicit TextFile(std::string text) : text_(std::move(text)), info_{"text", text_.size()} {}
  const ObjectInfo& info() const override { return info_; }
  void readAt(std::span<char> buffer, uint64_t offset) override {
    ASSERT_EQ(text_.copy(buffer.data(), buffer.size(), offset), buffer.size());
  }
  void requireUnchanged() override {}

 private:
  std::string text_;
  ObjectInfo info_;
};

// NOLINTNEXTLINE(bugprone-random-generator-seed): fixed seeds let a failure be replayed.
class ParserFuzz : public testing::Test {
 protected:
  void repeat(const std::function<void()>& round) {
    const char* rounds = std::getenv("BOBBIN_FUZZ_ROUNDS");
    for (int seed = 0; seed < (rounds ? std::stoi(rounds) : 5000) && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      random_.seed(seed);
      round();
    }
  }

  size_t below(size_t limit) { return random_() % limit; }

  std::string drawn(std::string_view alphabet, size_t length) {
    std::string text;
    while (text.size() < length) text += alphabet[below(alphabet.size())];
    return text;
  }

  std::string mutated(const std::string& original) {
    std::string bytes = original;
    for (size_t edits = 1 + below(4); edits-- > 0 && !bytes.empty();) {
      const size_t at = below(bytes.size());
      switch (below(5)) {
        case 0:
          bytes[at] = static_cast<char>(random_());
          break;
        case 1:
          bytes[at] ^= static_cast<char>(1 << below(8));
          break;
        case 2:
          bytes.erase(at, below(16));
          break;
        case 3:
          bytes.insert(at, drawn("./-,%09\xFF\"[{", below(8)));
          break;
        default:
          bytes.resize(at);
      }
    }
    return bytes == original ? mutated(original) : bytes;
  }

  std::mt19937_64 random_;  // NOLINT(cert-msc51-cpp)
};

TEST_F(ParserFuzz, AFetchUriNeverLeavesItsJobsDirectory) {
  const std::string valid = FetchUri{{"20260101-job", 3}, {2, 5}, {{0, 7}, {1, 1ULL << 40}}}.toString();
  ASSERT_EQ(FetchUri::parse(valid).value().toString(), valid);
  repeat([&] {
    const std::optional<FetchUri> uri = FetchUri::parse(mutated(valid));
    if (!uri) return;
    EXPECT_TRUE(isSafeId(uri->exchange.job));
    EXPECT_LE(uri->partitions.begin, uri->partitions.end);
    EXPECT_EQ(FetchUri::parse(uri->toString()).value().toString(), uri->toString());
  });
}

TEST_F(ParserFuzz, EveryDamageToAnIndexIsNoticed) {
  const AttemptId id{"job", 1, 2, 3};
  ShuffleIndex index(4);
  std::string frames;
  for (uint32_t page = 0; page < 9; ++page) {
    index.append(page % 4, headerOf(std::string(page + 1, 'x')));
    frames.append(sizeof(FrameHeader) + page + 1, 'x');
  }
  const auto read = [&](const std::string& encoded) {
    TextFile file(frames + encoded);
    return ShuffleIndex::read(file, id);
  };
  const std::string valid = index.encode(id);
  ASSERT_EQ(read(valid).summarize().fingerprint, index.summarize().fingerprint);
  repeat([&] { EXPECT_THROW(read(mutated(valid)), CorruptData); });
}

TEST_F(ParserFuzz, ADamagedFrameIsNeverDelivered) {
  const std::string page = "the bytes of a page";
  const std::string valid = std::string(asBytes(headerOf(page))) + page;
  repeat([&] {
    const std::string bytes = mutated(valid);
    ByteReader reader(bytes);
    std::string delivered = page;
    try {
      delivered =
          readFrame([&](std::span<char> to) { reader.take(to.size()).copy(to.data(), to.size()); }, bytes.size())
              .view();
    } catch (const std::runtime_error&) {
      return;
    }
    EXPECT_EQ(delivered, page);
  });
}

TEST_F(ParserFuzz, PagesKeepTheirValuesAndDamageStaysInsideThem) {
  const vector<LogicalType> types{LogicalType::TINYINT, LogicalType::VARCHAR, LogicalType::HUGEINT};
  DataChunk written;
  DataChunk read;
  written.Initialize(duckdb::Allocator::DefaultAllocator(), types);
  read.Initialize(duckdb::Allocator::DefaultAllocator(), types);
  repeat([&] {
    written.Reset();
    written.SetCardinality(1 + below(70));
    for (idx_t row = 0; row < written.size(); ++row) {
      const vector<Value> values{Value::TINYINT(static_cast<int8_t>(random_())), Value(drawn("abc", below(30))),
                                 Value::HUGEINT(static_cast<int64_t>(random_()))};
      for (idx_t column = 0; column < types.size(); ++column)
        written.SetValue(column, row, below(9) == 0 ? Value() : values[column]);
    }
    PageBuilder builder(types);
    builder.append(written);
    const std::string valid(builder.finish());
    read.Reset();
    PageScanner sound = PageScanner::copyOf(valid);
    ASSERT_TRUE(sound.next(types, allColumns(3), read));
    EXPECT_EQ(read.ToString(), written.ToString());

    PageScanner damaged = PageScanner::copyOf(mutated(valid));
    read.Reset();
    try {
      if (!damaged.next(types, allColumns(3), read)) return;
    } catch (const std::runtime_error&) {
      return;
    }
    Vector hashes(LogicalType::HASH);
    read.Hash(hashes);
    EXPECT_LE(read.size(), STANDARD_VECTOR_SIZE);
  });
}

TEST_F(ParserFuzz, CsvIsSplitOnlyWhereARecordBegins) {
  size_t splits = 0;
  repeat([&] {
    std::string text;
    std::map<uint64_t, uint64_t> linesBefore;
    const std::string lineEnd = below(2) == 0 ? "\n" : "\r\n";
    for (uint64_t line = 0; line < 30; ++line) {
      linesBefore[text.size()] = line;
      for (size_t fields = below(4); fields > 0; --fields) {
        const std::string quoted = '"' + duckdb::StringUtil::Replace(drawn("a,\n\"", below(6)), "\"", "\"\"") + '"';
        // A stray quote makes all that follows unprovable.
        text += (below(100) == 0 ? "5\" nail"
                 : below(2) == 0 ? quoted
                                 : drawn("xy ", below(5))) +
                (fields > 1 ? "," : "");
      }
      text += lineEnd;
    }
    TextFile file(text);
    for (const RecordStart& start : splitCsv(file, 1 + below(40), {})) {
      ASSERT_TRUE(linesBefore.contains(start.offset)) << text;
      EXPECT_EQ(start.linesBefore, linesBefore[start.offset]) << text;
      EXPECT_GT(start.linesBefore, 1U);
      ++splits;
    }
    EXPECT_LE(diagnoseCsv(mutated(text), below(2) == 0).size(), text.size());
  });
  EXPECT_GT(splits, 5000U);
}

TEST_F(ParserFuzz, LinesAreSplitOnlyAfterALineFeed) {
  repeat([&] {
    const std::string text = drawn("{}abcdef\n", below(200));
    TextFile file(text);
    uint64_t previous = 0;
    for (const RecordStart& start : splitLines(file, 1 + below(30))) {
      ASSERT_TRUE(std::exchange(previous, start.offset) < start.offset && start.offset < text.size());
      EXPECT_EQ(text[start.offset - 1], '\n');
    }
  });
}

TEST_F(ParserFuzz, AJobIsAcceptedWholeOrRefusedAsWrongUsage) {
  const std::string valid = JobSpec{"name",
                                    "SELECT $x",
                                    "/",
                                    {{"x", "1"}},
                                    {{"partitions", "7"}, {"fragment_size", "4MiB"}},
                                    std::chrono::hours(1)}
                                .toJson();
  repeat([&] {
    std::optional<JobSpec> spec;
    try {
      spec = JobSpec::fromJson(mutated(valid));
    } catch (const UsageError&) {
      return;
    }
    EXPECT_EQ(JobSpec::fromJson(spec->toJson()).toJson(), spec->toJson());
  });
}

}  // namespace
}  // namespace bobbin
