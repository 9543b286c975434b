#include "planner/cut/formula.h"

#include "duckdb/parser/expression/function_expression.hpp"
#include "duckdb/parser/expression/positional_reference_expression.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression_binder.hpp"

namespace bobbin {
namespace {

class FormulaBinder : public duckdb::ExpressionBinder {
 public:
  FormulaBinder(duckdb::Binder& binder, const std::vector<const Expression*>& arguments)
      : ExpressionBinder(binder, binder.context), arguments_(arguments) {}

 protected:
  duckdb::BindResult BindExpression(unique_ptr<duckdb::ParsedExpression>& parsed, idx_t depth, bool isRoot) override {
    if (parsed->type == ExpressionType::POSITIONAL_REFERENCE)
      return duckdb::BindResult(arguments_.at(parsed->Cast<duckdb::PositionalReferenceExpression>().index - 1)->Copy());
    if (parsed->type == ExpressionType::FUNCTION) {
      // A script may have a macro of the same name.
      auto& call = parsed->Cast<duckdb::FunctionExpression>();
      call.catalog = SYSTEM_CATALOG;
      call.schema = DEFAULT_SCHEMA;
    }
    return ExpressionBinder::BindExpression(parsed, depth, isRoot);
  }

 private:
  const std::vector<const Expression*>& arguments_;
};

}  // namespace

Expr bindFormula(duckdb::Binder& binder, const string& sql, const std::vector<const Expression*>& arguments) {
  const shared_ptr<duckdb::Binder> own = duckdb::Binder::CreateBinder(binder.context);
  return FormulaBinder(*own, arguments).Bind(duckdb::Parser::ParseExpressionList(sql).at(0));
}

}  // namespace bobbin
