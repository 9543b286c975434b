#include "engine/result_pages.h"

#include "common/text.h"
#include "common/units.h"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "engine/cell_kind.h"

namespace bobbin {

using duckdb::StructValue;

namespace {

/// DuckDB's `to_json` would round DECIMAL and HUGEINT to doubles.
class JsonWriter {
 public:
  explicit JsonWriter(ClientContext& context) : context_(context) {}

  std::string_view render(const Value& value) {
    out_.clear();
    write(value);
    return out_;
  }

 private:
  string textOf(const Value& value) const {
    return duckdb::StringValue::Get(value.CastAs(context_, LogicalType::VARCHAR));
  }

  template <typename WriteItem>
  void writeAll(std::string_view brackets, const vector<Value>& items, WriteItem writeItem) {
    out_ += brackets[0];
    for (idx_t index = 0; index < items.size(); ++index) {
      if (index > 0) out_ += ',';
      writeItem(items[index], index);
    }
    out_ += brackets[1];
  }

  void writeList(const vector<Value>& items) {
    writeAll("[]", items, [&](const Value& item, idx_t) { write(item); });
  }

  void writeMember(const string& key, const Value& value) {
    appendJsonString(out_, key);
    out_ += ':';
    write(value);
  }

  void write(const Value& value) {
    const LogicalType& type = value.type();
    if (value.IsNull()) {
      out_ += "null";
      return;
    }
    switch (type.id()) {
      case LogicalTypeId::LIST:
        return writeList(duckdb::ListValue::GetChildren(value));
      case LogicalTypeId::ARRAY:
        return writeList(duckdb::ArrayValue::GetChildren(value));
      case LogicalTypeId::STRUCT:
        if (duckdb::StructType::IsUnnamed(type)) return writeList(StructValue::GetChildren(value));
        return writeAll("{}", StructValue::GetChildren(value), [&](const Value& field, idx_t index) {
          writeMember(duckdb::StructType::GetChildName(type, index), field);
        });
      case LogicalTypeId::MAP:
        return writeAll("{}", duckdb::MapValue::GetChildren(value), [&](const Value& entry, idx_t) {
          writeMember(textOf(StructValue::GetChildren(entry)[0]), StructValue::GetChildren(entry)[1]);
        });
      case LogicalTypeId::UNION:
        return writeAll("{}", {duckdb::UnionValue::GetValue(value)}, [&](const Value& member, idx_t) {
          writeMember(duckdb::UnionType::GetMemberName(type, duckdb::UnionValue::GetTag(value)), member);
        });
      case LogicalTypeId::VARIANT:
        return write(value.CastAs(context_, LogicalType::JSON()));
      default:
        return writeScalar(type, textOf(value));
    }
  }

  void writeScalar(const LogicalType& type, string text) {
    const CellKind kind = cellKindOf(type);
    if (kind == CellKind::Text) return appendJsonString(out_, text);
    if (kind == CellKind::Number) return appendJsonNumber(out_, text);
    // In JSON a line break can only be white space, and JSON Lines has no room for it.
    std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    out_ += text;
  }

  ClientContext& context_;
  string out_;
};

}  // namespace

ResultPages::ResultPages(ClientContext& context, const vector<LogicalType>& types,
                         std::function<void(std::string_view)> takePage)
    : context_(context), takePage_(std::move(takePage)) {
  std::ranges::transform(types, std::back_inserter(kinds_), cellKindOf);
  texts_.Initialize(context, vector<LogicalType>(types.size(), LogicalType::VARCHAR));
}

void ResultPages::add(DataChunk& chunk) {
  texts_.Reset();
  texts_.SetCardinality(chunk);
  for (idx_t column = 0; column < kinds_.size(); ++column)
    duckdb::VectorOperations::Cast(context_, chunk.data[column], texts_.data[column], chunk.size());
  const auto formats = texts_.ToUnifiedFormat();
  JsonWriter json(context_);
  for (idx_t row = 0; row < chunk.size(); ++row) {
    for (idx_t column = 0; column < kinds_.size(); ++column) {
      const duckdb::UnifiedVectorFormat& format = formats[column];
      const idx_t index = format.sel->get_index(row);
      const duckdb::string_t& text = duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(format)[index];
      appendCell(page_, format.validity.RowIsValid(index)
                            ? std::optional(std::string_view(text.GetData(), text.GetSize()))
                            : std::nullopt);
      if (kinds_[column] == CellKind::Nested) appendCell(page_, json.render(chunk.GetValue(column, row)));
    }
    if (page_.size() >= 256 * kKiB) flush();
  }
}

void ResultPages::flush() {
  if (!page_.empty()) takePage_(page_);
  page_.clear();
}

}  // namespace bobbin
