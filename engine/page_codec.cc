#include "engine/page_codec.h"

#include <array>
#include <numeric>

#include "common/invariant.h"
#include "common/units.h"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "engine/fields.h"

namespace bobbin {

using duckdb::FlatVector;
using duckdb::sel_t;
using duckdb::string_t;
using duckdb::UnifiedVectorFormat;
using duckdb::validity_t;
using duckdb::ValidityMask;

namespace {

constexpr idx_t kBatchRows = STANDARD_VECTOR_SIZE;
/// Keeps a batch of huge values from outgrowing a page.
constexpr size_t kBatchBytes = 16 * kMiB;

struct ColumnHeader {
  uint32_t maskBytes = 0;
  uint32_t dataBytes = 0;
};

enum class Layout : uint8_t { Fixed, Strings, Nested };

Layout layoutOf(const LogicalType& type) {
  if (duckdb::TypeIsConstantSize(type.InternalType())) return Layout::Fixed;
  return type.InternalType() == duckdb::PhysicalType::VARCHAR ? Layout::Strings : Layout::Nested;
}

constexpr size_t padded(size_t size) { return (size + 7) & ~size_t{7}; }

/// Bytes that grow without being initialised.
class Bytes {
 public:
  char* extend(size_t count) {
    if (size_ + count > capacity_) {
      capacity_ = std::max(2 * capacity_, size_ + count);
      auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
      std::copy_n(data_.get(), size_, larger.get());
      data_ = std::move(larger);
    }
    char* added = data_.get() + size_;
    size_ += count;
    return added;
  }
  void shrink(size_t count) { size_ -= count; }
  std::string_view take() { return {data_.get(), std::exchange(size_, 0)}; }

 private:
  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

template <size_t Width>
void gather(const UnifiedVectorFormat& from, const sel_t* rows, idx_t count, char* to) {
  const auto* values = duckdb::const_char_ptr_cast(from.data);
  if (const sel_t* indexes = from.sel->data()) {
    for (idx_t row = 0; row < count; ++row) std::memcpy(to + row * Width, values + indexes[rows[row]] * Width, Width);
  } else {
    for (idx_t row = 0; row < count; ++row) std::memcpy(to + row * Width, values + rows[row] * Width, Width);
  }
}

struct PageOwner : duckdb::VectorBuffer {
  explicit PageOwner(Page page)
      : duckdb::VectorBuffer(duckdb::VectorBufferType::OPAQUE_BUFFER), page(std::move(page)) {}
  Page page;
};

void readStrings(ByteReader data, idx_t rows, Vector& vector) {
  const auto* lengths = reinterpret_cast<const uint32_t*>(data.take(rows * sizeof(uint32_t)).data());
  auto* strings = FlatVector::GetData<string_t>(vector);
  for (idx_t row = 0; row < rows; ++row) {
    const std::string_view text = data.take(lengths[row]);
    strings[row] = string_t(text.data(), text.size());
  }
}

}  // namespace

class PageBuilder::Column {
 public:
  explicit Column(const LogicalType& type)
      : type_(type), layout_(layoutOf(type)), width_(duckdb::GetTypeIdSize(type.InternalType())) {}

  /// Returns about how many bytes that added.
  size_t append(Vector& vector, const UnifiedVectorFormat& format, const sel_t* rows, idx_t count, idx_t at) {
    if (layout_ == Layout::Nested) return appendNested(vector, rows, count, at);
    if (layout_ == Layout::Strings) return appendStrings(format, rows, count, at);
    char* to = values_.extend(count * width_);
    switch (width_) {
      case 1:
        gather<1>(format, rows, count, to);
        break;
      case 2:
        gather<2>(format, rows, count, to);
        break;
      case 4:
        gather<4>(format, rows, count, to);
        break;
      case 8:
        gather<8>(format, rows, count, to);
        break;
      default:
        invariant(width_ == 16, "no fixed-size value is wider than 16 bytes");
        gather<16>(format, rows, count, to);
    }
    for (idx_t row = 0; row < count && !format.validity.AllValid(); ++row) {
      if (format.validity.RowIsValidUnsafe(format.sel->get_index(rows[row]))) continue;
      setNull(at + row);
      std::memset(to + row * width_, 0, width_);
    }
    return count * width_;
  }

  void moveTo(std::string& page, idx_t rows) {
    string nested;
    if (nested_) nested = packWith([&](duckdb::Serializer& out) { nested_->Serialize(out, rows); });
    const std::string_view values = nested_ ? nested : values_.take();
    const std::string_view text = text_.take();
    const size_t maskBytes = mask_.empty() ? 0 : ValidityMask::ValidityMaskSize(rows);
    if (page.size() + values.size() + text.size() >= kMaxPageBytes)
      throw duckdb::OutOfRangeException("2,048 rows of one column exceed 2 GiB");
    page += asBytes(ColumnHeader{static_cast<uint32_t>(maskBytes), static_cast<uint32_t>(values.size() + text.size())});
    page.append(duckdb::const_char_ptr_cast(mask_.data()), maskBytes).append(values).append(text);
    page.resize(padded(page.size()));
    mask_.clear();
    nested_.reset();
  }

 private:
  void setNull(idx_t row) {
    mask_.resize(ValidityMask::EntryCount(kBatchRows), ~validity_t{0});
    mask_[row / ValidityMask::BITS_PER_VALUE] &= ~(validity_t{1} << row % ValidityMask::BITS_PER_VALUE);
  }

  size_t appendStrings(const UnifiedVectorFormat& format, const sel_t* rows, idx_t count, idx_t at) {
    const auto* strings = UnifiedVectorFormat::GetData<string_t>(format);
    auto* lengths = reinterpret_cast<uint32_t*>(values_.extend(count * sizeof(uint32_t)));
    size_t total = 0;
    for (idx_t row = 0; row < count; ++row) {
      const idx_t index = format.sel->get_index(rows[row]);
      const bool valid = format.validity.RowIsValid(index);
      if (!valid) setNull(at + row);
      lengths[row] = valid ? strings[index].GetSize() : 0;
      total += lengths[row];
    }
    // Short strings are copied at their full inline width, which needs no call; the next one overwrites the excess.
    char* to = text_.extend(total + string_t::INLINE_LENGTH);
    text_.shrink(string_t::INLINE_LENGTH);
    for (idx_t row = 0; row < count; to += lengths[row++]) {
      const string_t& value = strings[format.sel->get_index(rows[row])];
      if (lengths[row] <= string_t::INLINE_LENGTH) {
        std::memcpy(to, value.GetPrefix(), string_t::INLINE_LENGTH);
      } else {
        std::memcpy(to, value.GetData(), lengths[row]);
      }
    }
    return total + count * sizeof(uint32_t);
  }

  size_t appendNested(Vector& vector, const sel_t* rows, idx_t count, idx_t at) {
    constexpr size_t kGuessedValueBytes = 32;
    if (!nested_) nested_ = std::make_unique<Vector>(type_, true, true);
    const auto elements = [&] {
      return type_.InternalType() == duckdb::PhysicalType::LIST ? duckdb::ListVector::GetListSize(*nested_) : 0;
    };
    const idx_t before = elements();
    duckdb::VectorOperations::Copy(vector, *nested_, duckdb::SelectionVector(const_cast<sel_t*>(rows)), count, 0, at);
    return (count + elements() - before) * kGuessedValueBytes;
  }

  LogicalType type_;
  Layout layout_;
  size_t width_;
  std::vector<validity_t> mask_;
  Bytes values_;
  Bytes text_;
  std::unique_ptr<Vector> nested_;
};

PageBuilder::PageBuilder(const vector<LogicalType>& types) : columns_(types.begin(), types.end()) {}
PageBuilder::PageBuilder(PageBuilder&&) noexcept = default;
PageBuilder::~PageBuilder() = default;

void PageBuilder::append(DataChunk& chunk, const UnifiedVectorFormat* formats, const sel_t* rows, idx_t count) {
  invariant(chunk.ColumnCount() >= columns_.size(), "a chunk has every column of its page");
  while (count > 0) {
    const idx_t taken = std::min(count, kBatchRows - rows_);
    for (idx_t index = 0; index < columns_.size(); ++index) {
      pendingBytes_ += columns_[index].append(chunk.data[index], formats[index], rows, taken, rows_);
    }
    rows += taken;
    count -= taken;
    rows_ += taken;
    if (rows_ == kBatchRows || pendingBytes_ >= kBatchBytes) closeBatch();
  }
}

void PageBuilder::append(DataChunk& chunk) {
  static const auto kEveryRow = [] {
    std::array<sel_t, kBatchRows> rows{};
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  }();
  append(chunk, chunk.ToUnifiedFormat().get(), kEveryRow.data(), chunk.size());
}

void PageBuilder::closeBatch() {
  page_ += asBytes(uint64_t{rows_});
  for (Column& column : columns_) column.moveTo(page_, rows_);
  rows_ = 0;
  pendingBytes_ = 0;
}

std::string_view PageBuilder::finish() {
  if (rows_ > 0) closeBatch();
  return page_;
}

PageScanner::PageScanner(Page page) {
  rest_ = ByteReader(page.view());
  owner_ = duckdb::make_buffer<PageOwner>(std::move(page));
}

PageScanner PageScanner::copyOf(std::string_view bytes) {
  Page page(bytes.size());
  std::ranges::copy(bytes, page.span().begin());
  return PageScanner(std::move(page));
}

bool PageScanner::next(const vector<LogicalType>& storedTypes, const vector<idx_t>& columns, DataChunk& chunk) {
  invariant(chunk.ColumnCount() >= columns.size(), "a chunk has room for the columns that are read");
  if (rest_.rest().empty()) return false;
  const auto rows = rest_.read<uint64_t>();
  if (rows == 0 || rows > kBatchRows) throw CorruptData("a batch has an impossible row count");
  std::vector<std::pair<std::string_view, std::string_view>> stored(storedTypes.size());
  for (auto& [mask, data] : stored) {
    const auto header = rest_.read<ColumnHeader>();
    if (header.maskBytes != 0 && header.maskBytes != ValidityMask::ValidityMaskSize(rows))
      throw CorruptData("a mask has the wrong size");
    mask = rest_.take(header.maskBytes);
    data = rest_.take(padded(header.dataBytes)).substr(0, header.dataBytes);
  }
  for (idx_t index = 0; index < columns.size(); ++index) {
    const auto& [mask, data] = stored[columns[index]];
    Vector& vector = chunk.data[index];
    switch (layoutOf(vector.GetType())) {
      case Layout::Fixed:
        if (data.size() != rows * duckdb::GetTypeIdSize(vector.GetType().InternalType()))
          throw CorruptData("a column has the wrong size");
        FlatVector::SetData(vector, duckdb::data_ptr_cast(const_cast<char*>(data.data())));
        break;
      case Layout::Strings:
        readStrings(ByteReader(data), rows, vector);
        duckdb::StringVector::AddBuffer(vector, owner_);
        break;
      case Layout::Nested:
        unpackWith(nullptr, data, [&](duckdb::Deserializer& in) { vector.Deserialize(in, rows); });
    }
    if (mask.empty()) continue;
    FlatVector::Validity(vector).Initialize(kBatchRows);
    std::memcpy(FlatVector::Validity(vector).GetData(), mask.data(), mask.size());
  }
  chunk.SetCardinality(rows);
  return true;
}

vector<idx_t> allColumns(idx_t count) {
  vector<idx_t> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

void forEachRow(const fs::path& file, const vector<LogicalType>& types,
                const std::function<void(const vector<Value>&)>& visit) {
  DataChunk chunk;
  chunk.Initialize(duckdb::Allocator::DefaultAllocator(), types);
  vector<Value> values(types.size());
  PageFileReader pages(file);
  while (std::optional<Page> page = pages.next()) {
    for (PageScanner scanner(std::move(*page)); scanner.next(types, allColumns(types.size()), chunk); chunk.Reset()) {
      for (idx_t row = 0; row < chunk.size(); ++row) {
        for (idx_t column = 0; column < types.size(); ++column) values[column] = chunk.GetValue(column, row);
        visit(values);
      }
    }
  }
}

}  // namespace bobbin
