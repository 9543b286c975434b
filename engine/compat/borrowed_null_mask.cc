#include "duckdb/function/scalar/generic_functions.hpp"
#include "engine/compat/check/override.h"

namespace duckdb {

const bobbin::OverrideOf<ScalarFunction()> kConstantOrNull("_ZN6duckdb17ConstantOrNullFun11GetFunctionEv");

/// This function stands for a comparison that statistics have decided. It borrows one argument's NULL mask, and writes
/// another's NULLs into that unless the other is flat.
ScalarFunction ConstantOrNullFun::GetFunction() {
  ScalarFunction scalar = kConstantOrNull.original()();
  scalar.function = [original = scalar.function](DataChunk& arguments, ExpressionState& state, Vector& result) {
    for (Vector& argument : arguments.data) {
      if (argument.GetVectorType() != VectorType::CONSTANT_VECTOR) argument.Flatten(arguments.size());
    }
    original(arguments, state, result);
  };
  return scalar;
}

}  // namespace duckdb
