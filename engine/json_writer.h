#pragma once

#include "common/text.h"
#include "engine/cell_kind.h"

namespace bobbin {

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
        if (duckdb::StructType::IsUnnamed(type)) return writeList(duckdb::StructValue::GetChildren(value));
        return writeAll("{}", duckdb::StructValue::GetChildren(value), [&](const Value& field, idx_t index) {
          writeMember(duckdb::StructType::GetChildName(type, index), field);
        });
      case LogicalTypeId::MAP:
        return writeAll("{}", duckdb::MapValue::GetChildren(value), [&](const Value& entry, idx_t) {
          writeMember(textOf(duckdb::StructValue::GetChildren(entry)[0]), duckdb::StructValue::GetChildren(entry)[1]);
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

}  // namespace bobbin
