#include "engine/files/parquet_values.h"

#include <fmt/format.h>

#include "duckdb/catalog/catalog_entry/copy_function_catalog_entry.hpp"
#include "duckdb/common/exception/conversion_exception.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/common/types/decimal.hpp"
#include "duckdb/common/types/time.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/planner/expression/bound_cast_expression.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "engine/duck.h"
#include "engine/system_catalog.h"

namespace bobbin {

using duckdb::Decimal;
using duckdb::FlatVector;
using duckdb::Interval;
using duckdb::TypeVisitor;

namespace {

duckdb::copy_to_select_t duckDbSelect = nullptr;

bool isHuge(const LogicalType& type) {
  return type.id() == LogicalTypeId::HUGEINT || type.id() == LogicalTypeId::UHUGEINT;
}

bool needsFitting(const LogicalType& type) {
  return isHuge(type) || type.id() == LogicalTypeId::INTERVAL || type.id() == LogicalTypeId::TIME_TZ;
}

[[noreturn]] void refuseValue(const string& column, const Value& value, const char* reason) {
  throw duckdb::ConversionException(
      fmt::format("Parquet cannot hold the value {} of column \"{}\": {}. Cast the column to VARCHAR to keep it",
                  value.ToString(), column, reason));
}

void fit(duckdb::interval_t& interval, const string& column) {
  const auto refuse = [&](const char* reason) { refuseValue(column, Value::INTERVAL(interval), reason); };
  if (interval.months < 0 || interval.days < 0 || interval.micros < 0) refuse("it does not support negative intervals");
  if (interval.micros % Interval::MICROS_PER_MSEC != 0) refuse("its intervals count whole milliseconds");
  if (interval.micros / Interval::MICROS_PER_MSEC <= UINT32_MAX) return;
  const int64_t days = interval.days + interval.micros / Interval::MICROS_PER_DAY;
  if (days > INT32_MAX) refuse("it is too long");
  interval = {interval.months, static_cast<int32_t>(days), interval.micros % Interval::MICROS_PER_DAY};
}

void fit(duckdb::dtime_tz_t& time, const string&) {
  if (time.offset() != 0) time = duckdb::dtime_tz_t(duckdb::Time::NormalizeTimeTZ(time), 0);
}

template <typename Huge>
void fit(Huge& number, const string& column) {
  const duckdb::hugeint_t limit = duckdb::Hugeint::POWERS_OF_TEN[Decimal::MAX_WIDTH_DECIMAL];
  bool fits = number < Huge(limit);
  if constexpr (std::is_same_v<Huge, duckdb::hugeint_t>) fits = fits && number > -limit;
  if (!fits) refuseValue(column, Value::CreateValue(number), "its decimals have at most 38 digits");
}

template <typename Element>
void fitEach(Vector& values, idx_t count, const string& column) {
  for (idx_t row = 0; row < count; ++row) {
    if (!FlatVector::IsNull(values, row)) fit(FlatVector::GetData<Element>(values)[row], column);
  }
}

void fitVector(Vector& values, idx_t count, const string& column) {
  const LogicalType& type = values.GetType();
  if (type.id() == LogicalTypeId::INTERVAL) {
    fitEach<duckdb::interval_t>(values, count, column);
  } else if (type.id() == LogicalTypeId::TIME_TZ) {
    fitEach<duckdb::dtime_tz_t>(values, count, column);
  } else if (type.id() == LogicalTypeId::HUGEINT) {
    fitEach<duckdb::hugeint_t>(values, count, column);
  } else if (type.id() == LogicalTypeId::UHUGEINT) {
    fitEach<duckdb::uhugeint_t>(values, count, column);
  } else if (type.InternalType() == duckdb::PhysicalType::STRUCT) {
    for (auto& field : duckdb::StructVector::GetEntries(values)) fitVector(*field, count, column);
  } else if (type.InternalType() == duckdb::PhysicalType::LIST) {
    fitVector(duckdb::ListVector::GetEntry(values), duckdb::ListVector::GetListSize(values), column);
  } else if (type.InternalType() == duckdb::PhysicalType::ARRAY) {
    fitVector(duckdb::ArrayVector::GetEntry(values), count * duckdb::ArrayType::GetSize(type), column);
  }
}

/// Takes values and the name of their column.
void fitForParquet(DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  // A copy holds no list elements but those of its own rows.
  Vector copy(result.GetType(), arguments.size());
  duckdb::VectorOperations::Copy(arguments.data[0], copy, arguments.size(), 0, 0);
  fitVector(copy, arguments.size(), arguments.GetValue(1, 0).ToString());
  result.Reference(copy);
  if (arguments.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

duckdb::ScalarFunction fittingFunction(const LogicalType& type) {
  duckdb::ScalarFunction function("fit_for_parquet", {type, LogicalType::VARCHAR}, type, fitForParquet);
  function.errors = duckdb::FunctionErrors::CAN_THROW_RUNTIME_ERROR;
  function.bind = [](ClientContext&, duckdb::ScalarFunction& bound,
                     Exprs& arguments) -> unique_ptr<duckdb::FunctionData> {
    bound.return_type = bound.arguments[0] = arguments[0]->return_type;
    return nullptr;
  };
  return function;
}

Exprs selectExactly(duckdb::CopyToSelectInput& input) {
  bool isChanged = false;
  for (Expr& column : input.select_list) {
    const LogicalType type = column->return_type;
    if (!TypeVisitor::Contains(type, needsFitting)) continue;
    isChanged = true;
    const string name = column->GetAlias();
    Exprs arguments = listOf(std::move(column));
    arguments.push_back(constantOf(Value(name)));
    column = make_uniq<duckdb::BoundFunctionExpression>(type, fittingFunction(type), std::move(arguments), nullptr);
    const LogicalType stored = TypeVisitor::VisitReplace(type, [](const LogicalType& part) {
      return isHuge(part) ? LogicalType::DECIMAL(Decimal::MAX_WIDTH_DECIMAL, 0) : part;
    });
    column = duckdb::BoundCastExpression::AddCastToType(input.context, std::move(column), stored);
    column->SetAlias(name);
  }
  Exprs ours = copyOf(input.select_list);
  Exprs theirs = duckDbSelect(input);
  return theirs.empty() && isChanged ? std::move(ours) : std::move(theirs);
}

}  // namespace

void registerExactParquetValues(duckdb::DatabaseInstance& database) {
  duckdb::ExtensionLoader(database, "bobbin").RegisterFunction(fittingFunction(LogicalType::ANY));
  duckdb::CopyFunction& parquet = builtIn<duckdb::CopyFunctionCatalogEntry>(database, "parquet").function;
  duckDbSelect = std::exchange(parquet.copy_to_select, selectExactly);
}

}  // namespace bobbin
