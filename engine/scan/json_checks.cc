#include "engine/scan/json_checks.h"

#include <fmt/format.h>

#include <cmath>

#include "duckdb/common/operator/cast_operators.hpp"

namespace bobbin {

namespace yy = duckdb_yyjson;

namespace {

/// DuckDB parses a fraction as a double, and scales that.
bool reachesDecimalUnchanged(double number, const LogicalType& type) {
  constexpr int kSureDigits = std::numeric_limits<double>::digits10;
  if (std::abs(number) < std::pow(10.0, kSureDigits - duckdb::DecimalType::GetScale(type))) return true;
  const string text = fmt::format("{:.{}g}", number, kSureDigits);
  Value written(text);
  Value read = Value::DOUBLE(number);
  return std::strtod(text.c_str(), nullptr) == number && written.DefaultTryCastAs(type) &&
         read.DefaultTryCastAs(type) && written == read;
}

}  // namespace

JsonCheck::JsonCheck(string column, const LogicalType& type, const std::set<LogicalTypeId>& checked)
    : column_(std::move(column)), type_(type.id()), fullType_(type) {
  if (type_ == LogicalTypeId::STRUCT) {
    for (const auto& [key, field] : duckdb::StructType::GetChildTypes(type))
      children_.emplace_back(column_.empty() ? key : column_ + "." + key, field, checked).key_ = key;
  } else if (type_ == LogicalTypeId::LIST) {
    children_.emplace_back(column_, duckdb::ListType::GetChildType(type), checked);
  } else if (type_ == LogicalTypeId::MAP) {
    children_.emplace_back(column_, duckdb::MapType::ValueType(type), checked);
  }
  std::erase_if(children_, [](const JsonCheck& child) { return !child.isNeeded_; });
  isNeeded_ = !children_.empty() || checked.contains(type_);
}

inline bool JsonCheck::mayBeChanged(yy::yyjson_val* value) const {
  if (yy::unsafe_yyjson_is_null(value)) return false;
  switch (type_) {
    case LogicalTypeId::BOOLEAN:
      return yy::unsafe_yyjson_is_num(value);
    case LogicalTypeId::DOUBLE:
      return !yy::unsafe_yyjson_is_real(value);
    case LogicalTypeId::BIGINT:
    case LogicalTypeId::UBIGINT:
    case LogicalTypeId::HUGEINT:
      return !yy::unsafe_yyjson_is_int(value);
    default:
      return true;
  }
}

void JsonCheck::run(yy::yyjson_val* value, const std::function<void(const Finding&)>& report) const {
  if (children_.empty()) return checkScalar(value, report);
  if (!yy::unsafe_yyjson_is_ctn(value)) return;
  const bool hasKeys = yy::unsafe_yyjson_is_obj(value);
  yy::yyjson_val* next = yy::unsafe_yyjson_get_first(value);
  // Keys mostly come in the order of the fields, so the search goes on from the last match.
  size_t expected = 0;
  for (size_t left = yy::unsafe_yyjson_get_len(value); left > 0; --left) {
    yy::yyjson_val* key = next;
    yy::yyjson_val* member = hasKeys ? key + 1 : key;
    next = yy::unsafe_yyjson_get_next(member);
    for (size_t tried = 0, index = expected; tried < children_.size(); ++tried) {
      const JsonCheck& child = children_[index];
      index = index + 1 == children_.size() ? 0 : index + 1;
      if (type_ == LogicalTypeId::STRUCT && !yy::unsafe_yyjson_equals_strn(key, child.key_.data(), child.key_.size()))
        continue;
      expected = index;
      if (child.mayBeChanged(member)) child.run(member, report);
      break;
    }
  }
}

void JsonCheck::checkScalar(yy::yyjson_val* value, const std::function<void(const Finding&)>& report) const {
  const auto found = [&](Loss loss, std::string_view text) {
    if (loss != Loss::None) report({loss, column_, string(text), type_});
  };
  if (type_ == LogicalTypeId::DECIMAL) {
    if (yy::unsafe_yyjson_is_real(value) && !reachesDecimalUnchanged(yy::unsafe_yyjson_get_real(value), fullType_))
      found(Loss::Value, fmt::format("{}", yy::unsafe_yyjson_get_real(value)));
  } else if (type_ == LogicalTypeId::BLOB) {
    // The writer escapes bytes, and the reader does not undo that.
    if (yy::unsafe_yyjson_is_str(value) &&
        std::string_view(yy::unsafe_yyjson_get_str(value)).find("\\x") != string::npos)
      found(Loss::Value, yy::unsafe_yyjson_get_str(value));
  } else if (yy::unsafe_yyjson_is_bool(value)) {
    if (type_ != LogicalTypeId::BOOLEAN) found(Loss::Value, yy::unsafe_yyjson_get_bool(value) ? "true" : "false");
  } else if (yy::unsafe_yyjson_is_num(value)) {
    const double number = yy::unsafe_yyjson_get_num(value);
    if (type_ != LogicalTypeId::DOUBLE) {
      const bool isKept = type_ == LogicalTypeId::BOOLEAN ? number == 0 || number == 1 : number == std::trunc(number);
      if (!isKept) found(Loss::Value, fmt::format("{}", number));
    } else if (yy::unsafe_yyjson_is_int(value) && std::abs(number) >= kExactDoubleLimit) {
      const string text = number < 0 ? std::to_string(yy::unsafe_yyjson_get_sint(value))
                                     : std::to_string(yy::unsafe_yyjson_get_uint(value));
      found(lossInDouble(text, number), text);
    }
  } else if (yy::unsafe_yyjson_is_str(value) || yy::unsafe_yyjson_is_raw(value)) {
    const std::string_view text(yy::unsafe_yyjson_get_str(value), yy::unsafe_yyjson_get_len(value));
    double number = 0;
    if (type_ == LogicalTypeId::DOUBLE) {
      if (duckdb::TryCast::Operation(duckdb::string_t(text.data(), text.size()), number, false))
        found(lossInDouble(text, number), text);
    } else if (type_ == LogicalTypeId::DATE || type_ == LogicalTypeId::TIME || type_ == LogicalTypeId::TIMESTAMP) {
      found(lossInTemporal(text, type_), text);
    }
  }
}

}  // namespace bobbin
