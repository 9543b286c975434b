#include "engine/scan/text_split.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

namespace bobbin {
namespace {

using Records = std::vector<std::string>;
using Offsets = std::vector<uint64_t>;

class TextInMemory : public ObjectReader {
 public:
  explicit TextInMemory(const Records& records)
      : text_(std::accumulate(records.begin(), records.end(), std::string())), info_{"text", text_.size()} {}

  const ObjectInfo& info() const override { return info_; }
  void readAt(std::span<char> buffer, uint64_t offset) override {
    ASSERT_EQ(text_.copy(buffer.data(), buffer.size(), offset), buffer.size());
  }
  void requireUnchanged() override {
    if (hasChanged) throw std::runtime_error("changed");
  }

  bool hasChanged = false;

 private:
  std::string text_;
  ObjectInfo info_;
};

Offsets startsOf(const Records& records) {
  Offsets offsets;
  uint64_t offset = 0;
  for (const std::string& record : records) {
    offsets.push_back(offset);
    offset += record.size();
  }
  return offsets;
}

/// The index of the record at each split. Ascending splits that each begin a record put every record in one piece.
std::vector<size_t> recordsAt(const std::vector<RecordStart>& splits, const Records& records) {
  const Offsets offsets = startsOf(records);
  std::vector<size_t> indexes;
  for (const RecordStart& split : splits) {
    const size_t index = std::ranges::find(offsets, split.offset) - offsets.begin();
    EXPECT_LT(index, records.size()) << "no record begins at " << split.offset;
    EXPECT_GT(index, indexes.empty() ? 0 : indexes.back());
    indexes.push_back(index);
  }
  return indexes;
}

/// Of the `allowed` records, each that is the first to begin `spacing` bytes or more after the one before.
std::vector<size_t> spacedOut(const std::vector<size_t>& allowed, const Records& records, uint64_t spacing) {
  const Offsets offsets = startsOf(records);
  std::vector<size_t> chosen;
  for (const size_t index : allowed) {
    if (offsets[index] >= offsets[chosen.empty() ? 0 : chosen.back()] + spacing) chosen.push_back(index);
  }
  return chosen;
}

/// At every spacing, the file is split at just those of the `allowed` records that the spacing picks.
void expectLineSplits(const Records& records, const std::vector<size_t>& allowed) {
  TextInMemory file(records);
  for (uint64_t spacing = 1; spacing <= file.info().size + 1; ++spacing) {
    EXPECT_EQ(recordsAt(splitLines(file, spacing), records), spacedOut(allowed, records, spacing))
        << "spacing " << spacing;
  }
}

/// At the closest spacing, the file is split at just the `allowed` records; at every other, at some of them.
void expectCsvSplits(const Records& records, const std::vector<size_t>& allowed, CsvSyntax syntax = {}) {
  TextInMemory file(records);
  EXPECT_EQ(recordsAt(splitCsv(file, 1, syntax), records), allowed);
  for (uint64_t spacing = 1; spacing <= file.info().size + 1; ++spacing) {
    SCOPED_TRACE("spacing " + std::to_string(spacing));
    const std::vector<RecordStart> splits = splitCsv(file, spacing, syntax);
    const std::vector<size_t> indexes = recordsAt(splits, records);
    EXPECT_TRUE(std::ranges::includes(allowed, indexes));
    for (size_t split = 0; split < splits.size(); ++split) {
      EXPECT_EQ(splits[split].linesBefore, indexes[split]);
      EXPECT_GE(splits[split].offset, (split == 0 ? 0 : splits[split - 1].offset) + spacing);
    }
  }
}

TEST(SplitLines, SplitsAfterALineFeedButNotAfterTheLast) {
  expectLineSplits({"{\"a\":1}\n", "{}\n", "\n", "{\"a\":\"\\n\"}\n"}, {1, 2, 3});
}

TEST(SplitLines, KeepsACarriageReturnWithItsLineFeed) { expectLineSplits({"{}\r\n", "[1,2]\r\n", "3\r\n"}, {1, 2}); }

TEST(SplitLines, NeedsNoLastLineFeed) { expectLineSplits({"{}\n", "[1,2]\n", "3"}, {1, 2}); }

TEST(SplitLines, LeavesOneLineOrNoneWhole) {
  expectLineSplits({"{\"a\":1}"}, {});
  expectLineSplits({}, {});
}

TEST(SplitLines, FindsTheEndOfALineLongerThanOneRead) {
  const Records records{std::string(100'000, '1') + "\n", "2\n"};
  TextInMemory file(records);
  EXPECT_EQ(recordsAt(splitLines(file, 10), records), std::vector<size_t>{1});
}

TEST(SplitCsv, LeavesTheHeaderWithARecord) { expectCsvSplits({"a,b\n", "1,2\n", "3,4\n", "55,66\n"}, {2, 3}); }

TEST(SplitCsv, LeavesATitleWithTheHeader) {
  expectCsvSplits({"title\n", "\n", "a,b\n", "1,2\n", "3,4\n", "5,6\n"}, {4, 5}, {.leadingLines = 2});
}

TEST(SplitCsv, NeverSplitsInsideQuotes) {
  expectCsvSplits(
      {"a,b\n", "1,\"x\ny\"\n", "\"\n1,2\n\",3\n", "4,\"say \"\"\n\"\"hi\"\"\"\n", "\"\",\"\"\n", "\"\"\"\n\",5\n"},
      {2, 3, 4, 5});
}

TEST(SplitCsv, KeepsACarriageReturnWithItsLineFeed) {
  expectCsvSplits({"a,b\r\n", "1,\"x\r\ny\"\r\n", "\"2\",3\r\n", "4,5\r\n"}, {2, 3});
}

TEST(SplitCsv, NeedsNoLastLineFeed) {
  expectCsvSplits({"a\n", "1\n", "2\n", "3"}, {2, 3});
  expectCsvSplits({"a\n", "1\n", "2\n", "\"3\n4\""}, {2, 3});
}

TEST(SplitCsv, NeverSplitsBesideABlankLine) {
  expectCsvSplits({"a\n", "1\n", "\n", "2\n", "3\n", "\r\n", "4\n", "5\n"}, {4, 7});
}

TEST(SplitCsv, SkipsAByteOrderMarkAndStartsNoPieceWithOne) {
  const std::string mark = "\xEF\xBB\xBF";
  expectCsvSplits({mark + "\"a\"\n", "1\n", "2\n", mark + "3\n", "4\n"}, {2, 4});
}

TEST(SplitCsv, StopsAtTheFirstIrregularQuote) {
  expectCsvSplits({"a\n", "1\n", "2\n", "5\" nail\n", "3\n", "4\n"}, {2, 3});
  expectCsvSplits({"a\n", "1\n", "2\n", "\"x\"y\n", "3\n", "4\n"}, {2, 3});
  expectCsvSplits({"a\n", "1\n", "2\n", "\"never closed\n", "3\n", "4\n"}, {2, 3});
}

TEST(SplitCsv, FollowsTheDialect) {
  expectCsvSplits({"a;b\n", "1;'x\ny'\n", "5\" nail;2\n", "3;4\n"}, {2, 3}, {.delimiter = ';', .quote = '\''});
  expectCsvSplits({"a\n", "\"1\n", "2\n", "3\"\n"}, {2, 3}, {.quote = '\0'});
}

TEST(SplitCsv, RemembersItsQuotesFromOneReadToTheNext) {
  // Each length of the header puts the end of a read at another byte of the record.
  const std::string record = "\"x\"\"\ny\",\"\"\r\n";
  for (size_t header = 1; header <= record.size(); ++header) {
    Records records(30'000, record);
    records[0] = std::string(header, 'a') + "\r\n";
    TextInMemory file(records);
    const std::vector<RecordStart> splits = splitCsv(file, 100'000, {});
    const std::vector<size_t> indexes = recordsAt(splits, records);
    ASSERT_EQ(indexes.size(), 3U);
    EXPECT_EQ(splits.back().linesBefore, indexes.back());
  }
}

TEST(TextSplit, RefusesAFileThatChangedMeanwhile) {
  TextInMemory file({"a\n", "1\n", "2\n"});
  file.hasChanged = true;
  EXPECT_THROW(splitLines(file, 1), std::runtime_error);
  EXPECT_THROW(splitCsv(file, 1, {}), std::runtime_error);
}

TEST(LineOfValue, CountsValuesFromTheOffsetAndLinesFromTheStart) {
  const Records records{"{}\n", "\n", " [1, 2]\n", " \r\n", "3"};
  TextInMemory file(records);
  EXPECT_EQ(lineOfValue(file, 0, 1), 1U);
  EXPECT_EQ(lineOfValue(file, 0, 2), 3U);
  EXPECT_EQ(lineOfValue(file, 0, 3), 5U);
  EXPECT_EQ(lineOfValue(file, startsOf(records)[1], 2), 5U);
}

}  // namespace
}  // namespace bobbin
