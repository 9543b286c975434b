#pragma once

#include "common/model/result_format.h"
#include "engine/duck.h"

namespace bobbin {

inline CellKind cellKindOf(const LogicalType& type) {
  if (type.IsNested() || type.IsJSONType()) return CellKind::Nested;
  if (type.IsNumeric() || type.id() == LogicalTypeId::BIGNUM) return CellKind::Number;
  return type.id() == LogicalTypeId::BOOLEAN ? CellKind::Boolean : CellKind::Text;
}

}  // namespace bobbin
