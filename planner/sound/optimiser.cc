#include "planner/sound/optimiser.h"

#include "duckdb/common/enums/date_part_specifier.hpp"
#include "duckdb/function/cast/cast_function_set.hpp"
#include "duckdb/main/config.hpp"
#include "duckdb/optimizer/optimizer.hpp"
#include "duckdb/optimizer/rule/date_trunc_simplification.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "engine/expressions.h"
#include "planner/sound/collated_set_operations.h"

namespace bobbin {
namespace {

using duckdb::OptimizerType;

/// DuckDB turns a comparison of `date_trunc` into a range, by which files can be skipped. It gets `<=` wrong, forgets
/// NULLs where they differ from false, and rounds the bounds for a DATE.
class SoundDateTruncRule : public duckdb::DateTruncSimplificationRule {
 public:
  using DateTruncSimplificationRule::DateTruncSimplificationRule;

  Expr Apply(LogicalOperator& op, vector<duckdb::reference<Expression>>& bindings, bool& changesMade,
             bool isRoot) override {
    const auto& comparison = bindings[0].get().Cast<duckdb::BoundComparisonExpression>();
    const ExpressionType test = comparison.left.get() == &bindings[1].get()
                                    ? comparison.type
                                    : duckdb::FlipComparisonExpression(comparison.type);
    const bool isSoundTest = test == ExpressionType::COMPARE_EQUAL || test == ExpressionType::COMPARE_LESSTHAN ||
                             test == ExpressionType::COMPARE_GREATERTHAN ||
                             test == ExpressionType::COMPARE_GREATERTHANOREQUALTO;
    const Value& part = bindings[2].get().Cast<duckdb::BoundConstantExpression>().value;
    if (!isSoundTest || !isRoot || op.type != Op::LOGICAL_FILTER || part.IsNull()) return nullptr;
    if (bindings[3].get().return_type.id() == LogicalTypeId::DATE && !isWholeDays(part.ToString())) return nullptr;
    return DateTruncSimplificationRule::Apply(op, bindings, changesMade, isRoot);
  }

 private:
  static bool isWholeDays(const string& name) {
    using enum duckdb::DatePartSpecifier;
    duckdb::DatePartSpecifier part = INVALID;
    duckdb::TryGetDatePartSpecifier(name, part);
    return part == DAY || part == WEEK || part == MONTH || part == QUARTER || part == YEAR;
  }
};

/// When TRY's operand fails, the result may already share an argument's NULL mask, into which TRY then writes. A cast
/// has the operand computed elsewhere.
void isolateTry(ClientContext& context, Expression& attempt) {
  Expr& operand = attempt.Cast<duckdb::BoundOperatorExpression>().children[0];
  const LogicalType type = operand->return_type;
  duckdb::GetCastFunctionInput input(context);
  operand = make_uniq<duckdb::BoundCastExpression>(
      std::move(operand), type, duckdb::CastFunctionSet::Get(context).GetCastFunction(type, type, input));
}

/// For a RANGE that ends `0 PRECEDING` or starts `0 FOLLOWING`, DuckDB stops at the current row. For a NULL bound it
/// takes all the row's peers, which is right here too.
void includePeers(duckdb::BoundWindowExpression& window) {
  const auto nullIfCurrent = [&](Expr& bound) {
    Expr isCurrent = make_uniq<duckdb::BoundComparisonExpression>(ExpressionType::COMPARE_EQUAL, bound->Copy(),
                                                                  window.orders[0].expression->Copy());
    Expr null = constantOf(Value(bound->return_type));
    bound = make_uniq<duckdb::BoundCaseExpression>(std::move(isCurrent), std::move(null), std::move(bound));
  };
  if (window.start == duckdb::WindowBoundary::EXPR_FOLLOWING_RANGE) nullIfCurrent(window.start_expr);
  if (window.end == duckdb::WindowBoundary::EXPR_PRECEDING_RANGE) nullIfCurrent(window.end_expr);
}

void rewriteExpression(ClientContext& context, Expression& expression) {
  duckdb::ExpressionIterator::EnumerateChildren(expression,
                                                [&](Expression& child) { rewriteExpression(context, child); });
  if (expression.type == ExpressionType::OPERATOR_TRY) isolateTry(context, expression);
  if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_WINDOW)
    includePeers(expression.Cast<duckdb::BoundWindowExpression>());
}

bool isNullSafe(ExpressionType comparison) {
  return comparison == ExpressionType::COMPARE_DISTINCT_FROM || comparison == ExpressionType::COMPARE_NOT_DISTINCT_FROM;
}

/// Whether a correlated subquery's own conditions treat NULL as a value. The deliminator would make them plain ones.
bool correlatesNulls(LogicalOperator& op) {
  if (op.type != Op::LOGICAL_DELIM_JOIN) return false;
  return anyOperator(*op.children[1], [](LogicalOperator& inner) {
    return anyExpression(inner, [](const Expression& expression) { return isNullSafe(expression.type); });
  });
}

}  // namespace

Plan optimiseSoundly(duckdb::Binder& binder, Plan plan) {
  ClientContext& context = binder.context;
  forEachOperator(plan, [&](Plan& op) {
    joinCollatedSetOperation(binder, op);
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(*op, [&](Expr* each) { rewriteExpression(context, **each); });
  });
  auto& disabled = duckdb::DBConfig::GetConfig(context).options.disabled_optimizers;
  const auto disableIf = [&](OptimizerType rule, const std::function<bool(LogicalOperator&)>& isAtRisk) {
    disabled.erase(rule);
    if (anyOperator(*plan, isAtRisk)) disabled.insert(rule);
  };
  // It takes an outer ASOF join with one empty side for empty.
  disableIf(OptimizerType::EMPTY_RESULT_PULLUP, [](LogicalOperator& op) { return op.type == Op::LOGICAL_ASOF_JOIN; });
  disableIf(OptimizerType::DELIMINATOR, correlatesNulls);
  duckdb::Optimizer optimizer(binder, context);
  for (unique_ptr<duckdb::Rule>& rule : optimizer.rewriter.rules) {
    if (dynamic_cast<duckdb::DateTruncSimplificationRule*>(rule.get()))
      rule = make_uniq<SoundDateTruncRule>(optimizer.rewriter);
  }
  return optimizer.Optimize(std::move(plan));
}

}  // namespace bobbin
