#pragma once

#include "engine/lake/field_ids.h"
#include "tables/iceberg/metadata.h"

namespace bobbin::lake {

LogicalType duckTypeOf(const iceberg::Type& type);
/// One that holds all of its values, with no ids yet. Throws if there is none, naming the column.
iceberg::Type icebergTypeOf(const LogicalType& type, const string& column);

Value valueOf(const iceberg::Datum& datum, const iceberg::Type& type);

/// Throws unless the value is a time, or its text.
int64_t millisecondsOf(ClientContext& context, const Value& time);

/// With the names that the table's name mapping gives them.
vector<FieldColumn> fieldColumnsOf(const std::vector<iceberg::Field>& fields, const iceberg::Metadata& table);

/// The table's property that has it.
constexpr const char* kNameMapping = "schema.name-mapping.default";

}  // namespace bobbin::lake
