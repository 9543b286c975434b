#include "task_runner/key_filter.h"

#include <array>

#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression/bound_reference_expression.hpp"
#include "duckdb/planner/filter/conjunction_filter.hpp"
#include "duckdb/planner/filter/constant_filter.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"
#include "duckdb/planner/filter/optional_filter.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "engine/page_codec.h"

namespace bobbin {

using duckdb::FunctionData;
using duckdb::UnifiedVectorFormat;

namespace {

using Words = std::array<int64_t, STANDARD_VECTOR_SIZE>;

template <typename Integer>
void widen(const UnifiedVectorFormat& format, idx_t count, int64_t* words) {
  const auto* values = reinterpret_cast<const Integer*>(format.data);
  if (const duckdb::sel_t* indexes = format.sel->data()) {
    for (idx_t row = 0; row < count; ++row) words[row] = values[indexes[row]];
  } else {
    std::copy_n(values, count, words);
  }
}

/// A key sets three bits of one word, so a test costs one cache miss.
struct BloomSpot {
  BloomSpot(int64_t key, size_t wordCount) {
    const uint64_t hash = duckdb::MurmurHash64(key);
    word = hash & (wordCount - 1);
    mask = uint64_t{1} << (hash >> 58) | uint64_t{1} << (hash >> 52 & 63) | uint64_t{1} << (hash >> 46 & 63);
  }
  size_t word;
  uint64_t mask;
};

/// Shared by the copies that DuckDB makes of a filter for each file.
struct FilterState {
  std::shared_ptr<const KeySet> keys;
  std::atomic<uint64_t> tested = 0;
  std::atomic<uint64_t> passed = 0;
};

struct FilterData : FunctionData {
  explicit FilterData(std::shared_ptr<FilterState> state) : state(std::move(state)) {}
  unique_ptr<FunctionData> Copy() const override { return make_uniq<FilterData>(state); }
  bool Equals(const FunctionData& other) const override { return state == other.Cast<FilterData>().state; }

  std::shared_ptr<FilterState> state;
};

void mayJoin(DataChunk& arguments, duckdb::ExpressionState& expression, Vector& result) {
  constexpr uint64_t kTrialRows = 250'000;
  FilterState& state = *expression.expr.Cast<duckdb::BoundFunctionExpression>().bind_info->Cast<FilterData>().state;
  // A filter that drops little costs more than it saves.
  if (state.tested > kTrialRows && state.passed > state.tested / 4 * 3) {
    result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
    duckdb::ConstantVector::GetData<bool>(result)[0] = true;
    return;
  }
  state.tested += arguments.size();
  state.passed += state.keys->test(arguments.data[0], arguments.size(), duckdb::FlatVector::GetData<bool>(result));
}

Expr mayJoinExpression(Expr key, std::shared_ptr<const KeySet> keys) {
  duckdb::ScalarFunction function("may_join", {key->return_type}, LogicalType::BOOLEAN, mayJoin);
  function.null_handling = duckdb::FunctionNullHandling::SPECIAL_HANDLING;
  return make_uniq<duckdb::BoundFunctionExpression>(
      LogicalType::BOOLEAN, function, listOf(std::move(key)),
      make_uniq<FilterData>(std::make_shared<FilterState>(std::move(keys))));
}

}  // namespace

KeySet::KeySet(const KeyFilterSpec& spec, TaskRun& run)
    : type_(spec.storedTypes[spec.storedColumn]),
      isInteger_(type_.id() == LogicalTypeId::SMALLINT || type_.id() == LogicalTypeId::INTEGER ||
                 type_.id() == LogicalTypeId::BIGINT) {
  std::vector<int64_t> all;
  DataChunk chunk;
  chunk.Initialize(duckdb::Allocator::DefaultAllocator(), {type_});
  const std::shared_ptr<ExchangeSource> source = run.open(spec.input);
  while (std::optional<Page> page = source->read()) {
    run.bytesFetched += page->view().size();
    for (PageScanner scanner(std::move(*page)); scanner.next(spec.storedTypes, {spec.storedColumn}, chunk);
         chunk.Reset()) {
      Words words;
      UnifiedVectorFormat format;
      toWords(chunk.data[0], format, chunk.size(), words.data());
      for (idx_t row = 0; row < chunk.size(); ++row) {
        if (format.validity.RowIsValid(row)) {
          all.push_back(words[row]);
        } else {
          holdsNull_ = true;
        }
      }
    }
  }
  fill(all);
}

void KeySet::toWords(Vector& keys, UnifiedVectorFormat& format, idx_t count, int64_t* words) const {
  keys.ToUnifiedFormat(count, format);
  if (!isInteger_) {
    Vector hashes(LogicalType::HASH, count);
    duckdb::VectorOperations::Hash(keys, hashes, count);
    hashes.Flatten(count);
    std::memcpy(words, duckdb::FlatVector::GetData(hashes), count * sizeof(duckdb::hash_t));
  } else if (type_.id() == LogicalTypeId::BIGINT) {
    widen<int64_t>(format, count, words);
  } else if (type_.id() == LogicalTypeId::INTEGER) {
    widen<int32_t>(format, count, words);
  } else {
    widen<int16_t>(format, count, words);
  }
}

void KeySet::fill(const std::vector<int64_t>& words) {
  constexpr uint64_t kAlwaysAffordableBits = uint64_t{1} << 26;
  constexpr uint64_t kBitmapBitsPerKey = 128;
  constexpr uint64_t kKeysPerBloomWord = 5;
  for (const int64_t word : words) {
    least_ = std::min(least_, word);
    greatest_ = std::max(greatest_, word);
  }
  const uint64_t span = static_cast<uint64_t>(greatest_) - static_cast<uint64_t>(least_);
  isExact_ = isInteger_ && !words.empty() && span < std::max(kAlwaysAffordableBits, kBitmapBitsPerKey * words.size());
  // The bitmap's last bit stays clear, and stands for every key outside it.
  bits_.resize(isExact_ ? (span + 1) / 64 + 1 : std::bit_ceil(words.size() / kKeysPerBloomWord + 1));
  for (const int64_t word : words) {
    if (isExact_) {
      const uint64_t bit = word - least_;
      bits_[bit / 64] |= uint64_t{1} << bit % 64;
    } else {
      const BloomSpot spot(word, bits_.size());
      bits_[spot.word] |= spot.mask;
    }
  }
}

idx_t KeySet::test(Vector& keys, idx_t count, bool* mayHold) const {
  Words words;
  UnifiedVectorFormat format;
  toWords(keys, format, count, words.data());
  const uint64_t* bits = bits_.data();
  const size_t wordCount = bits_.size();
  if (isExact_) {
    const auto least = static_cast<uint64_t>(least_);
    for (idx_t row = 0; row < count; ++row) {
      const uint64_t bit = std::min(static_cast<uint64_t>(words[row]) - least, wordCount * 64 - 1);
      mayHold[row] = (bits[bit / 64] >> bit % 64 & 1) != 0;
    }
  } else {
    for (idx_t row = 0; row < count; ++row) {
      const BloomSpot spot(words[row], wordCount);
      mayHold[row] = (bits[spot.word] & spot.mask) == spot.mask;
    }
  }
  for (idx_t row = 0; row < count && !format.validity.AllValid(); ++row) {
    if (!format.validity.RowIsValidUnsafe(format.sel->get_index(row))) mayHold[row] = holdsNull_;
  }
  return std::count(mayHold, mayHold + count, true);
}

std::optional<std::pair<Value, Value>> KeySet::range() const {
  if (!isInteger_ || holdsNull_) return std::nullopt;
  if (least_ > greatest_) return std::pair(Value::MaximumValue(type_), Value::MinimumValue(type_));
  return std::pair(Value::Numeric(type_, least_), Value::Numeric(type_, greatest_));
}

void applyKeyFilter(Plan& slot, idx_t scanColumn, std::shared_ptr<const KeySet> keys) {
  LogicalOperator* leaf = slot.get();
  while (!leaf->children.empty()) leaf = leaf->children[0].get();
  auto& get = leaf->Cast<LogicalGet>();
  const duckdb::ColumnIndex column = get.GetColumnIds()[scanColumn];
  const LogicalType type = get.GetColumnType(column);
  if (!get.function.filter_pushdown) {
    return insertAbove(slot, make_uniq<duckdb::LogicalFilter>(
                                 mayJoinExpression(columnRef(type, {get.table_index, scanColumn}), keys)));
  }
  if (const auto range = keys->range()) {
    // These only skip row groups.
    for (const auto& [comparison, bound] : {std::pair(ExpressionType::COMPARE_GREATERTHANOREQUALTO, range->first),
                                            std::pair(ExpressionType::COMPARE_LESSTHANOREQUALTO, range->second)}) {
      get.table_filters.PushFilter(
          column, make_uniq<duckdb::OptionalFilter>(make_uniq<duckdb::ConstantFilter>(comparison, bound)));
    }
  }
  get.table_filters.PushFilter(column, make_uniq<duckdb::ExpressionFilter>(mayJoinExpression(
                                           make_uniq<duckdb::BoundReferenceExpression>(type, 0), std::move(keys))));
}

}  // namespace bobbin
