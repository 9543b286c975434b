#include "engine/page_codec.h"

#include <gtest/gtest.h>

#include "duckdb/main/connection.hpp"
#include "duckdb/main/database.hpp"
#include "duckdb/main/materialized_query_result.hpp"

namespace bobbin {
namespace {

using duckdb::FlatVector;
using duckdb::sel_t;

using Values = vector<Value>;
using Chunk = std::unique_ptr<DataChunk>;

/// The values of a column, all of one type.
struct Sample {
  string name;
  LogicalType type;
  Values values;
};

/// Each of DuckDB's types, with its least value, its greatest and NULL, and then deeper nestings.
std::vector<Sample> everyType() {
  duckdb::DuckDB database(nullptr);
  const auto result = duckdb::Connection(database).Query(R"(
    SELECT *,
           CASE WHEN bool THEN [{'a': [MAP {'k': [1, NULL]}, NULL], 'b': NULL::DATE}, NULL] WHEN NOT bool THEN [] END,
           CASE WHEN bool THEN repeat('x', 12) WHEN NOT bool THEN repeat('y', 13) END,
           CASE WHEN bool THEN '' WHEN NOT bool THEN repeat('long', 100) END
    FROM test_all_types())");
  if (result->HasError()) result->ThrowError();
  std::vector<Sample> samples;
  for (idx_t column = 0; column < result->ColumnCount(); ++column) {
    Sample& sample = samples.emplace_back(Sample{result->names[column], result->types[column]});
    for (idx_t row = 0; row < result->RowCount(); ++row) sample.values.push_back(result->GetValue(column, row));
  }
  return samples;
}

const std::vector<Sample>& samples() {
  static const std::vector<Sample> kSamples = everyType();
  return kSamples;
}

Chunk emptyChunk(const vector<LogicalType>& types) {
  auto chunk = std::make_unique<DataChunk>();
  chunk->Initialize(duckdb::Allocator::DefaultAllocator(), types);
  return chunk;
}

Chunk flatChunk(const LogicalType& type, const Values& values) {
  Chunk chunk = emptyChunk({type});
  for (idx_t row = 0; row < values.size(); ++row) chunk->SetValue(0, row, values[row]);
  chunk->SetCardinality(values.size());
  return chunk;
}

Chunk constantChunk(const LogicalType& type, const Value& value, idx_t rows) {
  Chunk chunk = emptyChunk({type});
  chunk->data[0].Reference(value);
  chunk->SetCardinality(rows);
  return chunk;
}

Chunk dictionaryChunk(const Sample& sample, const std::vector<sel_t>& indexes) {
  Chunk chunk = flatChunk(sample.type, sample.values);
  duckdb::SelectionVector selection(indexes.size());
  std::ranges::copy(indexes, selection.data());
  chunk->Slice(selection, indexes.size());
  return chunk;
}

Values picked(const Sample& sample, const std::vector<sel_t>& indexes) {
  Values values;
  for (const sel_t index : indexes) values.push_back(sample.values[index]);
  return values;
}

string pageOf(const Chunk& chunk) {
  PageBuilder builder(chunk->GetTypes());
  builder.append(*chunk);
  return string(builder.finish());
}

Values readColumn(std::string_view page, const vector<LogicalType>& types, idx_t column = 0) {
  PageScanner scanner = PageScanner::copyOf(page);
  const Chunk chunk = emptyChunk({types[column]});
  Values values;
  for (; scanner.next(types, {column}, *chunk); chunk->Reset()) {
    for (idx_t row = 0; row < chunk->size(); ++row) values.push_back(chunk->GetValue(0, row));
  }
  return values;
}

void expectSame(const Values& actual, const Values& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (idx_t row = 0; row < actual.size(); ++row) {
    ASSERT_TRUE(Value::NotDistinctFrom(actual[row], expected[row]))
        << "row " << row << " is " << actual[row].ToString() << ", not " << expected[row].ToString();
  }
}

/// Repeats, out of order, with the NULL among them.
std::vector<sel_t> mixedRows() { return {1, 2, 0, 1, 1, 2, 0}; }

TEST(PageCodec, EveryTypeComesBackWithItsNulls) {
  ASSERT_GT(samples().size(), 50U);
  for (const Sample& sample : samples()) {
    SCOPED_TRACE(sample.name);
    ASSERT_TRUE(sample.values.at(2).IsNull());
    expectSame(readColumn(pageOf(flatChunk(sample.type, sample.values)), {sample.type}), sample.values);
  }
}

TEST(PageCodec, AConstantVectorGivesTheBytesOfAFlatOne) {
  for (const Sample& sample : samples()) {
    SCOPED_TRACE(sample.name);
    for (const Value& value : sample.values) {
      const string page = pageOf(constantChunk(sample.type, value, 70));
      expectSame(readColumn(page, {sample.type}), Values(70, value));
      EXPECT_TRUE(page == pageOf(flatChunk(sample.type, Values(70, value)))) << value.ToString();
    }
  }
}

TEST(PageCodec, ADictionaryVectorGivesTheBytesOfAFlatOne) {
  for (const Sample& sample : samples()) {
    SCOPED_TRACE(sample.name);
    // The second leaves the dictionary's NULL unused.
    for (const std::vector<sel_t>& rows : {mixedRows(), {1, 1, 0}}) {
      const string page = pageOf(dictionaryChunk(sample, rows));
      expectSame(readColumn(page, {sample.type}), picked(sample, rows));
      EXPECT_TRUE(page == pageOf(flatChunk(sample.type, picked(sample, rows))));
    }
  }
}

TEST(PageCodec, RowsPickedOneByOneGiveTheBytesOfOneChunk) {
  for (const Sample& sample : samples()) {
    const Chunk chunk = flatChunk(sample.type, sample.values);
    const auto formats = chunk->ToUnifiedFormat();
    PageBuilder builder({sample.type});
    for (const sel_t row : mixedRows()) builder.append(*chunk, formats.get(), &row, 1);
    EXPECT_TRUE(builder.finish() == pageOf(flatChunk(sample.type, picked(sample, mixedRows())))) << sample.name;
  }
}

TEST(PageCodec, WhatLiesUnderANullLeavesNoTrace) {
  for (const Sample& sample : samples()) {
    const auto nulled = [&](const Value& former) {
      const Chunk chunk = flatChunk(sample.type, {former, sample.values[1]});
      FlatVector::SetNull(chunk->data[0], 0, true);
      return pageOf(chunk);
    };
    EXPECT_TRUE(nulled(sample.values[0]) == nulled(sample.values[1])) << sample.name;
  }
}

TEST(PageCodec, AnEarlierPageLeavesNoTrace) {
  for (const Sample& sample : samples()) {
    const Chunk chunk = flatChunk(sample.type, {sample.values[0]});
    PageBuilder builder({sample.type});
    builder.append(*dictionaryChunk(sample, mixedRows()));
    builder.finish();
    builder.clear();
    builder.append(*chunk);
    EXPECT_TRUE(builder.finish() == pageOf(chunk)) << sample.name;
  }
}

TEST(PageCodec, ChunksRunAcrossBatches) {
  for (const LogicalType& type :
       {LogicalType(LogicalType::BIGINT), LogicalType(LogicalType::VARCHAR), LogicalType::LIST(LogicalType::BIGINT)}) {
    PageBuilder builder({type});
    Values all;
    for (const idx_t size : {1500, 2048, 548, 0, 1}) {
      Values values;
      for (idx_t row = all.size(); row < all.size() + size; ++row) {
        const Value number = Value::UBIGINT(row);
        const Value value = type.IsNested() ? Value::LIST({number, number}) : number;
        values.push_back(row % 7 == 0 ? Value(type) : value.DefaultCastAs(type));
      }
      builder.append(*flatChunk(type, values));
      all.insert(all.end(), values.begin(), values.end());
    }
    expectSame(readColumn(builder.finish(), {type}), all);
  }
}

TEST(PageCodec, AnyColumnCanBeReadAlone) {
  vector<LogicalType> types;
  for (const Sample& sample : samples()) types.push_back(sample.type);
  const Chunk chunk = emptyChunk(types);
  for (idx_t column = 0; column < types.size(); ++column) {
    for (idx_t row = 0; row < 3; ++row) chunk->SetValue(column, row, samples()[column].values[row]);
  }
  chunk->SetCardinality(3);
  const string page = pageOf(chunk);
  for (idx_t column = 0; column < types.size(); ++column)
    expectSame(readColumn(page, types, column), samples()[column].values);
}

TEST(PageCodec, NoRowsAreNoBytes) {
  EXPECT_EQ(pageOf(emptyChunk({LogicalType::VARCHAR})), "");
  EXPECT_TRUE(readColumn("", {LogicalType::VARCHAR}).empty());
}

TEST(PageCodec, APageThatIsCutShortIsRefused) {
  for (const LogicalType& type : {LogicalType(LogicalType::INTEGER), LogicalType(LogicalType::VARCHAR)}) {
    const string page = pageOf(flatChunk(type, {Value::INTEGER(123456), Value()}));
    for (size_t size = 1; size < page.size(); ++size)
      EXPECT_THROW(readColumn(page.substr(0, size), {type}), std::runtime_error) << size;
  }
}

TEST(PageCodec, ImpossibleSizesAreRefused) {
  constexpr size_t kRowCountAt = 0;
  constexpr size_t kMaskSizeAt = 8;
  constexpr size_t kDataSizeAt = 12;
  constexpr size_t kDataAt = 16;
  const auto readDamaged = [](const Value& value, size_t at, uint32_t number) {
    string page = pageOf(flatChunk(value.type(), {value, value}));
    page.replace(at, sizeof number, asBytes(number));
    return readColumn(page, {value.type()});
  };
  const Value number = Value::BIGINT(7);
  expectSame(readDamaged(number, kRowCountAt, 2), {number, number});
  for (const uint32_t rows : {0, 1, 3, 2049}) EXPECT_THROW(readDamaged(number, kRowCountAt, rows), CorruptData) << rows;
  EXPECT_THROW(readDamaged(number, kMaskSizeAt, 16), CorruptData);
  EXPECT_THROW(readDamaged(number, kDataSizeAt, 8), CorruptData);
  EXPECT_THROW(readDamaged(number, kDataSizeAt, UINT32_MAX), std::runtime_error);
  EXPECT_THROW(readDamaged(Value("text"), kDataAt, 1000), std::runtime_error);
  const Value list = Value::LIST({number});
  EXPECT_THROW(readDamaged(list, kDataSizeAt, 9), std::runtime_error);
  EXPECT_THROW(readDamaged(list, kDataAt, 0), std::runtime_error);
}

}  // namespace
}  // namespace bobbin
