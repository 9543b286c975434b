#pragma once

#include <functional>

#include "duckdb/common/types/data_chunk.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "duckdb/planner/expression/bound_operator_expression.hpp"
#include "duckdb/planner/logical_operator.hpp"

namespace duckdb {
class LogicalGet;
}

namespace bobbin {

// The few names of DuckDB that nearly all code about plans needs. Every other is written `duckdb::Name`, or declared at
// the top of a source that uses it often.

// Plain `vector` and the pointers are DuckDB's, which check their bounds and for null.
using duckdb::idx_t;
using duckdb::make_shared_ptr;
using duckdb::make_uniq;
using duckdb::optional_ptr;
using duckdb::shared_ptr;
using duckdb::string;
using duckdb::unique_ptr;
using duckdb::vector;

// Data.
using duckdb::DataChunk;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::Value;
using duckdb::Vector;

// Plans.
using duckdb::ClientContext;
using duckdb::ColumnBinding;
using duckdb::Expression;
using duckdb::ExpressionType;
using duckdb::LogicalGet;
using duckdb::LogicalOperator;

using Plan = unique_ptr<LogicalOperator>;
using Expr = unique_ptr<Expression>;
using Exprs = vector<Expr>;
using Op = duckdb::LogicalOperatorType;

/// Parents first. `visit` may replace the operator in its slot.
inline void forEachOperator(Plan& plan, const std::function<void(Plan&)>& visit) {
  visit(plan);
  for (Plan& child : plan->children) forEachOperator(child, visit);
}

inline bool anyOperator(LogicalOperator& plan, const std::function<bool(LogicalOperator&)>& matches) {
  return matches(plan) || std::ranges::any_of(plan.children, [&](Plan& child) { return anyOperator(*child, matches); });
}

inline Expr columnRef(const LogicalType& type, ColumnBinding binding) {
  return make_uniq<duckdb::BoundColumnRefExpression>(type, binding);
}

inline Expr constantOf(Value value) { return make_uniq<duckdb::BoundConstantExpression>(std::move(value)); }

inline Expr nullTest(ExpressionType test, const Expression& operand) {
  auto expression = make_uniq<duckdb::BoundOperatorExpression>(test, LogicalType::BOOLEAN);
  expression->children.push_back(operand.Copy());
  return expression;
}
inline Expr isNull(const Expression& operand) { return nullTest(ExpressionType::OPERATOR_IS_NULL, operand); }
inline Expr isNotNull(const Expression& operand) { return nullTest(ExpressionType::OPERATOR_IS_NOT_NULL, operand); }

inline Exprs copyOf(const Exprs& expressions) {
  Exprs copies;
  for (const Expr& expression : expressions) copies.push_back(expression->Copy());
  return copies;
}

inline Exprs listOf(Expr expression) {
  Exprs list;
  list.push_back(std::move(expression));
  return list;
}

/// A reference to each column that `plan` produces.
inline Exprs columnsOf(LogicalOperator& plan) {
  plan.ResolveOperatorTypes();
  Exprs columns;
  for (const ColumnBinding& binding : plan.GetColumnBindings())
    columns.push_back(columnRef(plan.types[columns.size()], binding));
  return columns;
}

/// Puts `parent` in the slot, with what was there as its child.
inline void insertAbove(Plan& slot, Plan parent) {
  parent->children.push_back(std::move(slot));
  slot = std::move(parent);
}

}  // namespace bobbin
