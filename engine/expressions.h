#pragma once

#include "engine/duck.h"

namespace bobbin {

/// Searches the expression and all its parts, the bodies of lambdas too.
bool anyPartOf(const Expression& expression, const std::function<bool(const Expression&)>& matches);

/// Searches the operator's own expressions in that way.
bool anyExpression(LogicalOperator& op, const std::function<bool(const Expression&)>& matches);

/// The name of the scalar function that the expression calls; empty if it is something else.
std::string_view scalarFunctionOf(const Expression& expression);

/// Whether the operator itself calls a function such as `random` or `uuid`.
bool callsVolatileFunction(LogicalOperator& op);

}  // namespace bobbin
