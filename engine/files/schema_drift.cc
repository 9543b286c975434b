#include "engine/files/schema_drift.h"

#include <fmt/format.h>

#include "duckdb/common/exception/conversion_exception.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression/bound_reference_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "engine/files/exact_text.h"
#include "engine/warnings.h"

namespace bobbin {

using duckdb::ListType;
using duckdb::StructType;
using duckdb::VectorOperations;

namespace {

const LogicalType* fieldNamed(const LogicalType& type, const string& name) {
  for (const auto& [field, fieldType] : StructType::GetChildTypes(type)) {
    if (duckdb::StringUtil::CIEquals(field, name)) return &fieldType;
  }
  return nullptr;
}

bool areBoth(const LogicalType& one, const LogicalType& other, LogicalTypeId id) {
  return one.id() == id && other.id() == id;
}

/// The part of `stored` whose values a conversion to `wanted` could change without failing.
std::optional<LogicalType> partAtRisk(const LogicalType& stored, const LogicalType& wanted) {
  if (stored == wanted || stored.id() == LogicalTypeId::SQLNULL || wanted.id() == LogicalTypeId::VARCHAR ||
      (stored.IsIntegral() && wanted.IsIntegral())) {
    return std::nullopt;
  }
  if (areBoth(stored, wanted, LogicalTypeId::STRUCT)) {
    duckdb::child_list_t<LogicalType> fields;
    for (const auto& [name, type] : StructType::GetChildTypes(stored)) {
      const LogicalType* counterpart = fieldNamed(wanted, name);
      if (const auto part = counterpart ? partAtRisk(type, *counterpart) : std::nullopt)
        fields.emplace_back(name, *part);
    }
    return fields.empty() ? std::nullopt : std::optional(LogicalType::STRUCT(fields));
  }
  if (areBoth(stored, wanted, LogicalTypeId::LIST) || areBoth(stored, wanted, LogicalTypeId::MAP)) {
    const auto part = partAtRisk(ListType::GetChildType(stored), ListType::GetChildType(wanted));
    if (!part) return std::nullopt;
    if (stored.id() == LogicalTypeId::LIST) return LogicalType::LIST(*part);
    using duckdb::MapType;
    const auto value = partAtRisk(MapType::ValueType(stored), MapType::ValueType(wanted));
    return LogicalType::MAP(MapType::KeyType(stored), value.value_or(MapType::ValueType(wanted)));
  }
  return stored;
}

struct Conversion : duckdb::FunctionData {
  Conversion(string path, string column, LogicalType compared)
      : path(std::move(path)), column(std::move(column)), compared(std::move(compared)) {}

  unique_ptr<duckdb::FunctionData> Copy() const override { return make_uniq<Conversion>(path, column, compared); }
  bool Equals(const duckdb::FunctionData& other) const override { return this == &other; }

  const string path;
  const string column;
  const LogicalType compared;
};

/// A text has many spellings of one value, so it need not come back as it was.
bool spellsTheSame(const Value& stored, const Value& converted) {
  if (stored.type().id() != LogicalTypeId::VARCHAR || converted.IsNull()) return false;
  const string& text = duckdb::StringValue::Get(stored);
  const LogicalType& type = converted.type();
  if (type.IsFloating()) return lossInDouble(text, converted.GetValue<double>()) == Loss::None;
  if (type.IsNumeric())
    return stored.DefaultCastAs(LogicalType::DOUBLE) == converted.DefaultCastAs(LogicalType::DOUBLE);
  const bool isLocalTime = type == LogicalType::DATE || type == LogicalType::TIME || type == LogicalType::TIMESTAMP;
  return !isLocalTime || lossInTemporal(text, type.id()) == Loss::None;
}

/// Takes the stored and the converted values, and gives the latter if they convert back to the former.
void requireUnchanged(DataChunk& arguments, duckdb::ExpressionState& state, Vector& result) {
  const auto& conversion = state.expr.Cast<duckdb::BoundFunctionExpression>().bind_info->Cast<Conversion>();
  const idx_t count = arguments.size();
  Vector before(conversion.compared, count);
  Vector after(conversion.compared, count);
  // A value that cannot go back becomes NULL, and so differs.
  string ignored;
  VectorOperations::TryCast(state.GetContext(), arguments.data[0], before, count, &ignored);
  VectorOperations::TryCast(state.GetContext(), arguments.data[1], after, count, &ignored);
  duckdb::SelectionVector changed(count);
  const idx_t changes = VectorOperations::DistinctFrom(before, after, nullptr, count, &changed, nullptr);
  for (idx_t index = 0; index < changes; ++index) {
    const Value stored = arguments.GetValue(0, changed[index]);
    const Value converted = arguments.GetValue(1, changed[index]);
    if (spellsTheSame(stored, converted)) continue;
    throw duckdb::ConversionException(fmt::format(
        "In \"{}\", column \"{}\" is {} but the scan reads it as {}, which would change {} to {}. union_by_name=true "
        "chooses the wider type of all files; where neither holds the other, read the files apart and cast",
        conversion.path, conversion.column, stored.type().ToString(), converted.type().ToString(), stored.ToString(),
        converted.ToString()));
  }
  result.Reference(arguments.data[1]);
}

const duckdb::BoundReferenceExpression* inputOf(const Expression& conversion) {
  const duckdb::BoundReferenceExpression* input = nullptr;
  duckdb::ExpressionIterator::VisitExpression<duckdb::BoundReferenceExpression>(
      conversion, [&](const duckdb::BoundReferenceExpression& reference) { input = &reference; });
  return input;
}

void guardConversion(Expr& conversion, const duckdb::BaseFileReader& file, idx_t column) {
  const duckdb::BoundReferenceExpression* input = inputOf(*conversion);
  const LogicalType wanted = conversion->return_type;
  const std::optional<LogicalType> compared = partAtRisk(input->return_type, wanted);
  if (!compared) return;
  const duckdb::ScalarFunction function("require_unchanged", {input->return_type, wanted}, wanted, requireUnchanged);
  Exprs arguments = listOf(input->Copy());
  arguments.push_back(std::move(conversion));
  conversion = make_uniq<duckdb::BoundFunctionExpression>(
      wanted, function, std::move(arguments),
      make_uniq<Conversion>(file.file.path, file.columns[column].name, *compared));
}

void warnOfUnread(const string& path, const string& column) {
  warnUser("UNREAD_COLUMN", fmt::format("\"{}\" has a column \"{}\" that the first file lacks, so it is not read; "
                                        "union_by_name=true reads the columns of all files",
                                        path, column));
}

void warnOfUnreadFields(const string& path, const string& column, const LogicalType& stored,
                        const LogicalType& wanted) {
  if (areBoth(stored, wanted, LogicalTypeId::LIST) || areBoth(stored, wanted, LogicalTypeId::MAP))
    warnOfUnreadFields(path, column, ListType::GetChildType(stored), ListType::GetChildType(wanted));
  if (!areBoth(stored, wanted, LogicalTypeId::STRUCT)) return;
  for (const auto& [name, type] : StructType::GetChildTypes(stored)) {
    const string field = fmt::format("{}.{}", column, name);
    if (const LogicalType* counterpart = fieldNamed(wanted, name)) {
      warnOfUnreadFields(path, field, type, *counterpart);
    } else {
      warnOfUnread(path, field);
    }
  }
}

}  // namespace

void guardConversions(duckdb::MultiFileReaderData& file) {
  duckdb::BaseFileReader& reader = *file.reader;
  for (auto& [column, conversion] : reader.expression_map) guardConversion(conversion, reader, column);
  for (Expr& conversion : file.expressions) {
    if (const auto* input = inputOf(*conversion))
      guardConversion(conversion, reader, reader.column_indexes[input->index].GetPrimaryIndex());
  }
}

void warnOfUnreadColumns(duckdb::BaseFileReader& file, const duckdb::MultiFileBindData& scan, bool wholeRows) {
  duckdb::case_insensitive_map_t<const LogicalType*> wanted;
  for (idx_t index = 0; index < scan.names.size(); ++index) wanted.emplace(scan.names[index], &scan.types[index]);
  for (idx_t index = 0; index < file.columns.size(); ++index) {
    const duckdb::MultiFileColumnDefinition& column = file.columns[index];
    const auto read = std::ranges::find(file.column_indexes, index, &duckdb::ColumnIndex::GetPrimaryIndex);
    const auto counterpart = wanted.find(column.name);
    if (read == file.column_indexes.end()) {
      if (wholeRows && counterpart == wanted.end()) warnOfUnread(file.file.path, column.name);
    } else if (counterpart != wanted.end()) {
      warnOfUnreadFields(file.file.path, column.name, column.type, *counterpart->second);
    }
  }
}

}  // namespace bobbin
