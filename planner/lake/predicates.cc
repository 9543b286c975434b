#include "planner/lake/predicates.h"

#include <cmath>

#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "engine/lake/partition_key.h"

namespace bobbin::lake {

using iceberg::Predicate;
using Test = Predicate::Test;

namespace {

std::optional<Test> testOf(ExpressionType comparison) {
  switch (comparison) {
    case ExpressionType::COMPARE_EQUAL:
      return Test::Equal;
    case ExpressionType::COMPARE_NOTEQUAL:
      return Test::NotEqual;
    case ExpressionType::COMPARE_LESSTHAN:
      return Test::Less;
    case ExpressionType::COMPARE_LESSTHANOREQUALTO:
      return Test::AtMost;
    case ExpressionType::COMPARE_GREATERTHAN:
      return Test::Greater;
    case ExpressionType::COMPARE_GREATERTHANOREQUALTO:
      return Test::AtLeast;
    default:
      return std::nullopt;
  }
}

/// `ts::DATE` compared with a day, in terms of `ts`.
Predicate onDayOf(int32_t field, Test test, __int128 day) {
  Predicate fromStart{Test::AtLeast, field, day * duckdb::Interval::MICROS_PER_DAY};
  Predicate beforeEnd{Test::Less, field, (day + 1) * duckdb::Interval::MICROS_PER_DAY};
  Predicate beforeStart{Test::Less, field, fromStart.value};
  Predicate fromEnd{Test::AtLeast, field, beforeEnd.value};
  switch (test) {
    case Test::Equal:
      return {.parts = {fromStart, beforeEnd}};
    case Test::NotEqual:
      return {.test = Test::Any, .parts = {beforeStart, fromEnd}};
    case Test::Less:
      return beforeStart;
    case Test::AtMost:
      return beforeEnd;
    case Test::Greater:
      return fromEnd;
    default:
      return fromStart;
  }
}

}  // namespace

Predicate PredicateMaker::unknown() {
  isExact_ = false;
  return {};
}

const iceberg::Field* PredicateMaker::fieldIn(const Expression& column) const {
  if (column.type != ExpressionType::BOUND_COLUMN_REF) return nullptr;
  const auto& reference = column.Cast<duckdb::BoundColumnRefExpression>();
  const iceberg::Field* field = reference.depth == 0 ? fieldOf_(reference.binding) : nullptr;
  return field && !field->type.isNested() ? field : nullptr;
}

Predicate PredicateMaker::comparison(ExpressionType comparison, const Expression& column, const Expression& constant) {
  const std::optional<Test> test = testOf(comparison);
  const bool isCast = column.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CAST;
  const iceberg::Field* field = fieldIn(isCast ? *column.Cast<duckdb::BoundCastExpression>().child : column);
  Value value;
  if (!test || !field || !constant.IsFoldable() ||
      !duckdb::ExpressionExecutor::TryEvaluateScalar(context_, constant, value))
    return unknown();
  if (value.IsNull()) return {Test::Any};
  const LogicalTypeId type = column.return_type.id();
  const bool isOfDay = field->type.kind == iceberg::Type::Kind::Timestamp && type == LogicalTypeId::DATE;
  const bool isWidened = field->type.kind == iceberg::Type::Kind::Int && type == LogicalTypeId::BIGINT;
  if (value.type() != column.return_type || (isCast && !isOfDay && !isWidened)) return unknown();
  iceberg::Datum datum = datumOf(value);
  if (std::holds_alternative<double>(datum) && std::isnan(std::get<double>(datum))) return unknown();
  if (!isOfDay) return {*test, field->id, std::move(datum)};
  return duckdb::Date::IsFinite(value.GetValue<duckdb::date_t>()) ? onDayOf(field->id, *test, std::get<__int128>(datum))
                                                                  : unknown();
}

Predicate PredicateMaker::of(const Exprs& conditions) {
  Predicate all;
  for (const Expr& condition : conditions) all.parts.push_back(of(*condition));
  return all;
}

Predicate PredicateMaker::of(const Expression& condition) {
  switch (condition.type) {
    case ExpressionType::CONJUNCTION_AND:
    case ExpressionType::CONJUNCTION_OR: {
      Predicate parts = of(condition.Cast<duckdb::BoundConjunctionExpression>().children);
      parts.test = condition.type == ExpressionType::CONJUNCTION_AND ? Test::All : Test::Any;
      return parts;
    }
    case ExpressionType::OPERATOR_IS_NULL:
    case ExpressionType::OPERATOR_IS_NOT_NULL: {
      const iceberg::Field* field = fieldIn(*condition.Cast<duckdb::BoundOperatorExpression>().children[0]);
      return field ? Predicate{condition.type == ExpressionType::OPERATOR_IS_NULL ? Test::IsNull : Test::IsNotNull,
                               field->id}
                   : unknown();
    }
    case ExpressionType::COMPARE_IN: {
      const Exprs& items = condition.Cast<duckdb::BoundOperatorExpression>().children;
      Predicate any{Test::Any};
      for (size_t index = 1; index < items.size(); ++index)
        any.parts.push_back(comparison(ExpressionType::COMPARE_EQUAL, *items[0], *items[index]));
      return any;
    }
    case ExpressionType::COMPARE_BETWEEN: {
      const auto& range = condition.Cast<duckdb::BoundBetweenExpression>();
      return {.parts = {comparison(range.lower_inclusive ? ExpressionType::COMPARE_GREATERTHANOREQUALTO
                                                         : ExpressionType::COMPARE_GREATERTHAN,
                                   *range.input, *range.lower),
                        comparison(range.upper_inclusive ? ExpressionType::COMPARE_LESSTHANOREQUALTO
                                                         : ExpressionType::COMPARE_LESSTHAN,
                                   *range.input, *range.upper)}};
    }
    case ExpressionType::BOUND_COLUMN_REF:
      return comparison(ExpressionType::COMPARE_EQUAL, condition, *constantOf(Value::BOOLEAN(true)));
    default:
      break;
  }
  if (!testOf(condition.type)) return unknown();
  const auto& sides = condition.Cast<duckdb::BoundComparisonExpression>();
  return sides.left->IsFoldable() ? comparison(duckdb::FlipComparisonExpression(sides.type), *sides.right, *sides.left)
                                  : comparison(sides.type, *sides.left, *sides.right);
}

}  // namespace bobbin::lake
