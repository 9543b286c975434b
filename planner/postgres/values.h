#pragma once

#include "engine/postgres/types.h"

// The values that a client sends, as parameters or in a COPY. Bad ones throw DuckDB's exceptions.
namespace bobbin::postgres {

/// The elements of a one-dimensional array in text, such as `{a,"b c",NULL}`; nothing if it is not one.
std::optional<std::vector<std::optional<string>>> splitArray(std::string_view text);

/// The value, or its text where a cast makes the value of that: for a numeric, and for most types in the text format.
Value decodeCell(Type type, CellFormat format, std::optional<std::string_view> bytes);
/// What `decodeCell` gives.
LogicalType decodedType(Type type, CellFormat format);

/// With the type that it was declared as. A numeric gets the width and scale that hold all of its digits.
Value decodeParameter(ClientContext& context, const ClientValue& parameter);
/// Stands for a parameter of that type in a statement that is only described.
Value sampleOf(Type type);

/// How many digits a numeric has after its point, not counting zeros at the end.
size_t significantDecimals(std::string_view text);

}  // namespace bobbin::postgres
