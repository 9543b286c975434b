#pragma once

#include "engine/duck.h"
#include "protocol/result_format.h"

namespace bobbin {

inline CellKind cellKindOf(const LogicalType& type) {
  if (type.IsNested() || type.IsJSONType()) return CellKind::Nested;
  if (type.IsNumeric() || type.id() == LogicalTypeId::BIGNUM) return CellKind::Number;
  return type.id() == LogicalTypeId::BOOLEAN ? CellKind::Boolean : CellKind::Text;
}

}  // namespace bobbin
