#include "planner/postgres/values.h"

#include <fmt/format.h>

#include <charconv>

#include "common/bytes.h"
#include "common/text.h"
#include "common/units.h"
#include "duckdb/common/exception/conversion_exception.hpp"
#include "duckdb/common/types/date.hpp"
#include "duckdb/common/types/decimal.hpp"
#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/planner/expression/bound_cast_expression.hpp"

namespace bobbin::postgres {
namespace {

using duckdb::ConversionException;

[[noreturn]] void refuseBinary(Type type) {
  throw ConversionException("incorrect binary data format for the type %s%s", type.base->sqlName,
                            type.isArray ? "[]" : "");
}

bool isJson(Type type) { return type.base->oid == Oid::Json || type.base->oid == Oid::Jsonb; }

string numericText(ByteReader& in, Type type) {
  const int count = in.readBigEndian<uint16_t>();
  const int highest = in.readBigEndian<int16_t>();
  const auto sign = in.readBigEndian<uint16_t>();
  const int scale = in.readBigEndian<uint16_t>();
  if (sign == 0xC000) return "NaN";
  if (sign == 0xD000 || sign == 0xF000) return sign == 0xD000 ? "Infinity" : "-Infinity";
  std::vector<uint16_t> groups;
  while (std::ssize(groups) < count) groups.push_back(in.readBigEndian<uint16_t>());
  if ((sign != 0 && sign != kNegativeSign) || std::ranges::any_of(groups, [](int group) { return group > 9999; }))
    refuseBinary(type);
  // A few bytes could otherwise stand for a hundred thousand zeros.
  constexpr int kMostDigits = 1000;
  if (highest * kGroupDigits > kMostDigits || scale > kMostDigits)
    throw duckdb::OutOfRangeException("a numeric may have at most %d digits on each side of its point", kMostDigits);
  const auto groupOf = [&](int weight) {
    return weight <= highest && highest - weight < count ? groups[highest - weight] : 0;
  };
  string text = fmt::format("{}{}", sign == kNegativeSign ? "-" : "", groupOf(std::max(highest, 0)));
  for (int weight = highest - 1; weight >= 0; --weight) text += fmt::format("{:04}", groupOf(weight));
  if (scale == 0) return text;
  string fraction;
  for (int weight = -1; std::ssize(fraction) < scale; --weight) fraction += fmt::format("{:04}", groupOf(weight));
  return text + "." + fraction.substr(0, scale);
}

template <typename Count>
Count readSince1970(ByteReader& in, Count epoch) {
  constexpr Count kInfinity = std::numeric_limits<Count>::max();
  const auto count = in.readBigEndian<Count>();
  if (count == kInfinity || count == -kInfinity - 1) return count > 0 ? kInfinity : -kInfinity;
  if (count >= kInfinity - epoch) throw duckdb::OutOfRangeException("the date is later than DuckDB's last");
  return count + epoch;
}

duckdb::dtime_t readTime(ByteReader& in, Type type) {
  const auto micros = in.readBigEndian<int64_t>();
  if (micros < 0 || micros > duckdb::Interval::MICROS_PER_DAY) refuseBinary(type);
  return duckdb::dtime_t(micros);
}

Value readBits(ByteReader& in) {
  const auto count = in.readBigEndian<uint32_t>();
  const std::string_view bytes = in.take((uint64_t{count} + 7) / 8);
  string text;
  for (size_t bit = 0; bit < count; ++bit) text += (bytes[bit / 8] & 0x80 >> bit % 8) != 0 ? '1' : '0';
  return Value(text).DefaultCastAs(LogicalType::BIT);
}

Value readScalar(ByteReader& in, Type type) {
  switch (type.base->oid) {
    case Oid::Bool:
      return Value::BOOLEAN(in.read<uint8_t>() != 0);
    case Oid::Int2:
      return Value::SMALLINT(in.readBigEndian<int16_t>());
    case Oid::Int4:
      return Value::INTEGER(in.readBigEndian<int32_t>());
    case Oid::Int8:
      return Value::BIGINT(in.readBigEndian<int64_t>());
    case Oid::ObjectId:
      return Value::UINTEGER(in.readBigEndian<uint32_t>());
    case Oid::Float4:
      return Value::FLOAT(std::bit_cast<float>(in.readBigEndian<uint32_t>()));
    case Oid::Float8:
      return Value::DOUBLE(std::bit_cast<double>(in.readBigEndian<uint64_t>()));
    case Oid::Numeric:
      return {numericText(in, type)};
    case Oid::Varbit:
      return readBits(in);
    case Oid::Bytea:
      return Value::BLOB_RAW(string(in.take(in.rest().size())));
    case Oid::Date:
      return Value::DATE(duckdb::date_t(readSince1970(in, kEpochDays)));
    case Oid::Timestamp:
      return Value::TIMESTAMP(duckdb::timestamp_t(readSince1970(in, kEpochMicros)));
    case Oid::TimestampTz:
      return Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(readSince1970(in, kEpochMicros)));
    case Oid::Time:
      return Value::TIME(readTime(in, type));
    case Oid::TimeTz: {
      const duckdb::dtime_t time = readTime(in, type);
      const int64_t west = in.readBigEndian<int32_t>();
      if (std::abs(west) > duckdb::dtime_tz_t::MAX_OFFSET) refuseBinary(type);
      return Value::TIMETZ({time, static_cast<int32_t>(-west)});
    }
    case Oid::Interval: {
      const auto micros = in.readBigEndian<int64_t>();
      const auto days = in.readBigEndian<int32_t>();
      return Value::INTERVAL(in.readBigEndian<int32_t>(), days, micros);
    }
    case Oid::Uuid: {
      const int64_t upper = in.readBigEndian<int64_t>() ^ INT64_MIN;
      return Value::UUID(duckdb::hugeint_t(upper, in.readBigEndian<uint64_t>()));
    }
    default:
      if (type.base->oid == Oid::Jsonb && in.read<uint8_t>() != 1) refuseBinary(type);
      return {string(in.take(in.rest().size()))};
  }
}

Value readArray(ByteReader& in, Type type) {
  const auto dimensions = in.readBigEndian<int32_t>();
  in.take(sizeof(int32_t));
  const Type element{type.base};
  const Type sent = Type::withOid(in.readBigEndian<uint32_t>());
  if (dimensions > 1) throw duckdb::NotImplementedException("an array that is sent may have only one dimension");
  if (dimensions < 0 || (sent.base && sent.base->becomes != element.base->becomes)) refuseBinary(type);
  const uint32_t count = dimensions == 0 ? 0 : in.readBigEndian<uint32_t>();
  in.take(dimensions * sizeof(int32_t));
  vector<Value> values;
  while (values.size() < count) {
    const auto size = in.readBigEndian<int32_t>();
    values.push_back(decodeCell(element, CellFormat::Binary, size == -1 ? std::nullopt : std::optional(in.take(size))));
  }
  return Value::LIST(decodedType(element, CellFormat::Binary), std::move(values));
}

Value decodeBinary(Type type, std::string_view bytes) {
  try {
    ByteReader in(bytes);
    Value value = type.isArray ? readArray(in, type) : readScalar(in, type);
    if (!in.rest().empty()) refuseBinary(type);
    return value;
  } catch (const EndOfData&) {
    refuseBinary(type);
  }
}

Value decodeBytea(std::string_view text) {
  string bytes;
  const bool isHex = text.starts_with("\\x");
  const auto takeByte = [&](size_t digits, int base) {
    uint8_t byte = 0;
    if (text.size() < digits || std::from_chars(text.begin(), text.begin() + digits, byte, base) !=
                                    std::from_chars_result{text.begin() + digits})
      throw ConversionException("invalid input syntax for the type bytea");
    text.remove_prefix(digits);
    bytes += static_cast<char>(byte);
  };
  text.remove_prefix(isHex ? 2 : 0);
  while (!text.empty()) {
    if (isHex) {
      takeByte(2, 16);
    } else if (text[0] != '\\' || text.starts_with("\\\\")) {
      bytes += text[0];
      text.remove_prefix(text[0] == '\\' ? 2 : 1);
    } else {
      text.remove_prefix(1);
      takeByte(3, 8);
    }
  }
  return Value::BLOB_RAW(bytes);
}

/// DuckDB's cast fails on some exponents.
string withoutExponent(std::string_view text) {
  const size_t mark = text.find_first_of("eE");
  if (mark == std::string_view::npos) return string(text);
  const auto exponent = toInteger<int8_t>(text.substr(mark + (text.substr(mark + 1).starts_with('+') ? 2 : 1)));
  if (!exponent)
    throw ConversionException("\"%s\" is not a numeric with an exponent below 128", string(text.substr(0, 100)));
  const size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  string digits(text.substr(sign, mark - sign));
  const size_t oldPoint = std::min(digits.find('.'), digits.size());
  digits.erase(oldPoint, 1);
  const ptrdiff_t point = static_cast<ptrdiff_t>(oldPoint) + *exponent;
  digits.append(std::max<ptrdiff_t>(0, point - std::ssize(digits)), '0').insert(0, std::max<ptrdiff_t>(0, -point), '0');
  if (point < std::ssize(digits)) digits.insert(std::max<ptrdiff_t>(0, point), ".");
  return string(text.substr(0, sign)) + digits;
}

Value decodeText(Type type, std::string_view text) {
  if (type.isArray) {
    const LogicalType list = decodedType(type, CellFormat::Text);
    if (text.starts_with('[')) return Value(string(text)).DefaultCastAs(list);
    const auto elements = splitArray(text);
    if (!elements) throw ConversionException("\"%s\" is not an array of one dimension", string(text.substr(0, 100)));
    vector<Value> values;
    for (const std::optional<string>& element : *elements)
      values.push_back(decodeCell({type.base}, CellFormat::Text, element));
    return Value::LIST(duckdb::ListType::GetChildType(list), std::move(values));
  }
  if (type.base->oid == Oid::Bytea) return decodeBytea(text);
  if (type.base->oid == Oid::Numeric) return {withoutExponent(text)};
  string plain(text);
  if (type.base->category == 'D' && plain.ends_with(" BC")) {
    plain.resize(plain.size() - 3);
    plain.insert(std::min(plain.find(' '), plain.size()), " (BC)");
  }
  return {std::move(plain)};
}

LogicalType typeThatHolds(const vector<Value>& numerics) {
  size_t whole = 0;
  size_t scale = 0;
  for (const Value& numeric : numerics) {
    if (numeric.IsNull()) continue;
    const string text = toLower(trim(duckdb::StringValue::Get(numeric)));
    if (text == "nan" || text.find("inf") != string::npos) return LogicalType::DOUBLE;
    const size_t point = std::min(text.find('.'), text.size());
    whole = std::max(whole, point - std::min(text.find_first_not_of("+-0"), point));
    scale = std::max(scale, text.size() - std::min(point + 1, text.size()));
  }
  if (whole + scale <= duckdb::Decimal::MAX_WIDTH_DECIMAL)
    return LogicalType::DECIMAL(std::max<size_t>(1, whole + scale), scale);
  if (scale == 0) return LogicalType::BIGNUM;
  throw duckdb::OutOfRangeException("a numeric with a fraction may have at most 38 digits, and this has %d",
                                    whole + scale);
}

LogicalType naturalTypeOf(const BaseType& base) { return isJson({&base}) ? LogicalType::JSON() : base.becomes; }

}  // namespace

std::optional<std::vector<std::optional<string>>> splitArray(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('{') || !text.ends_with('}')) return std::nullopt;
  text = trim(text.substr(1, text.size() - 2));
  std::vector<std::optional<string>> elements;
  while (!text.empty()) {
    const bool isQuoted = text[0] == '"';
    string element;
    size_t at = isQuoted ? 1 : 0;
    for (; at < text.size() && text[at] != (isQuoted ? '"' : ','); ++at) {
      if (!isQuoted && (text[at] == '{' || text[at] == '}' || text[at] == '"')) return std::nullopt;
      if (text[at] == '\\') ++at;
      if (at == text.size()) return std::nullopt;
      element += text[at];
    }
    if (isQuoted ? at++ == text.size() : at == 0) return std::nullopt;
    if (!isQuoted) element = string(trim(element));
    elements.push_back(!isQuoted && toLower(element) == "null" ? std::nullopt : std::optional(element));
    text = trim(text.substr(at));
    if (text.empty()) break;
    if (text[0] != ',' || text.size() == 1) return std::nullopt;
    text = trim(text.substr(1));
  }
  return elements;
}

LogicalType decodedType(Type type, CellFormat format) {
  if (type.isArray) return LogicalType::LIST(decodedType({type.base}, format));
  const Oid oid = type.base->oid;
  const bool staysText = oid == Oid::Numeric || (format == CellFormat::Text && oid != Oid::Bytea);
  return staysText ? LogicalType::VARCHAR : type.base->becomes;
}

Value decodeCell(Type type, CellFormat format, std::optional<std::string_view> bytes) {
  if (!bytes) return Value(decodedType(type, format));
  return format == CellFormat::Binary ? decodeBinary(type, *bytes) : decodeText(type, *bytes);
}

Value decodeParameter(ClientContext& context, const ClientValue& parameter) {
  const Type type = Type::withOid(parameter.type);
  const Value value = decodeCell(type, parameter.format,
                                 parameter.isNull ? std::nullopt : std::optional<std::string_view>(parameter.bytes));
  const LogicalType scalar = type.base->oid != Oid::Numeric
                                 ? naturalTypeOf(*type.base)
                                 : typeThatHolds(type.isArray && !value.IsNull() ? duckdb::ListValue::GetChildren(value)
                                                                                 : vector<Value>{value});
  // `Value::CastAs` would make a NULL of a time that ICU cannot read.
  return duckdb::ExpressionExecutor::EvaluateScalar(
      context, *duckdb::BoundCastExpression::AddCastToType(context, constantOf(value),
                                                           type.isArray ? LogicalType::LIST(scalar) : scalar));
}

Value sampleOf(Type type) {
  const LogicalType scalar = type.base->oid == Oid::Numeric ? LogicalType::DECIMAL(18, 3) : naturalTypeOf(*type.base);
  // The binder gives a call on a NULL no type of its own.
  const bool canBeOne = scalar.IsNumeric() || scalar.id() == LogicalTypeId::VARCHAR;
  const Value value = canBeOne ? Value("1").DefaultCastAs(scalar) : Value(scalar);
  return type.isArray ? Value::LIST(scalar, {value}) : value;
}

size_t significantDecimals(std::string_view text) {
  const size_t point = text.find('.');
  return point == std::string_view::npos ? 0 : text.find_last_not_of('0') - point;
}

}  // namespace bobbin::postgres
