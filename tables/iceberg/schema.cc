#include "tables/iceberg/schema.h"

#include <array>
#include <boost/algorithm/hex.hpp>

#include "common/bytes.h"
#include "common/text.h"
#include "common/units.h"

namespace bobbin::iceberg {
namespace {

constexpr auto kTypeNames =
    std::to_array<std::string_view>({"boolean", "int", "long", "float", "double", "date", "time", "timestamp",
                                     "timestamptz", "string", "uuid", "binary"});

Type primitiveNamed(std::string name) {
  if (const auto* found = std::ranges::find(kTypeNames, name); found != kTypeNames.end())
    return {static_cast<Type::Kind>(found - kTypeNames.begin())};
  std::erase(name, ' ');
  const auto between = [&](char open, char close) {
    const size_t first = name.find(open) + 1;
    return toInteger<uint16_t>(std::string_view(name).substr(first, name.find(close) - first)).value_or(UINT16_MAX);
  };
  if (name.starts_with("fixed[")) return {Type::Kind::Fixed, between('[', ']')};
  const Type decimal{Type::Kind::Decimal, between('(', ','), between(',', ')')};
  if (!name.starts_with("decimal(") || decimal.size < 1 || decimal.size > 38 || decimal.scale > decimal.size)
    refuse("Bobbin does not support the Iceberg type {}", name);
  return decimal;
}

template <typename Number>
Number numberIn(std::string_view bytes) {
  return ByteReader(bytes).read<Number>();
}

}  // namespace

Json parseJson(std::string_view text) {
  constexpr int kDeepest = 400;
  int depth = 0;
  bool isInString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (isInString && text[at] == '\\')
      ++at;
    else if (text[at] == '"')
      isInString = !isInString;
    else if (!isInString && (text[at] == ']' || text[at] == '}'))
      --depth;
    else if (!isInString && (text[at] == '[' || text[at] == '{') && ++depth > kDeepest)
      refuse("its JSON is nested over {} deep", kDeepest);
  }
  return Json::parse(text);
}

Type Type::from(const Json& json) {
  if (json.is_string()) return primitiveNamed(json);
  const auto part = [&](const std::string& name) {
    return Field{json.at(name + "-id"), name, from(json.at(name)), json.value(name + "-required", true)};
  };
  const std::string kind = json.at("type");
  if (kind == "list") return {.kind = Kind::List, .fields = {part("element")}};
  if (kind == "map") return {.kind = Kind::Map, .fields = {part("key"), part("value")}};
  if (kind != "struct") refuse("Bobbin does not support the Iceberg type {}", kind);
  Type type;
  for (const Json& field : json.at("fields")) {
    if (!field.value("initial-default", Json()).is_null()) refuse("Bobbin does not support Iceberg's default values");
    const Json doc = field.value("doc", Json());
    type.fields.push_back(
        {field.at("id"), field.at("name"), from(field.at("type")), field.at("required"), doc.is_null() ? "" : doc});
  }
  return type;
}

Json Type::toJson() const {
  if (kind == Kind::Fixed) return fmt::format("fixed[{}]", size);
  if (kind == Kind::Decimal) return fmt::format("decimal({}, {})", size, scale);
  if (!isNested()) return kTypeNames.at(static_cast<size_t>(kind));
  if (kind == Kind::Struct) {
    Json list = Json::array();
    for (const Field& field : fields) {
      list.push_back(
          {{"id", field.id}, {"name", field.name}, {"required", field.isRequired}, {"type", field.type.toJson()}});
      if (!field.doc.empty()) list.back()["doc"] = field.doc;
    }
    return {{"type", "struct"}, {"fields", list}};
  }
  Json json{{"type", kind == Kind::List ? "list" : "map"}};
  for (const Field& field : fields) {
    json[field.name] = field.type.toJson();
    json[field.name + "-id"] = field.id;
    if (field.name != "key") json[field.name + "-required"] = field.isRequired;
  }
  return json;
}

bool Type::widensTo(const Type& wider) const {
  if (kind != wider.kind)
    return (kind == Kind::Int && wider.kind == Kind::Long) || (kind == Kind::Float && wider.kind == Kind::Double);
  const auto widens = [](const Field& old, const Field& other) {
    return old.name == other.name && old.type.widensTo(other.type);
  };
  return scale == wider.scale && (kind == Kind::Decimal ? size <= wider.size : size == wider.size) &&
         std::ranges::equal(fields, wider.fields, widens);
}

const Field* Type::find(int32_t id) const {
  for (const Field& field : fields) {
    if (const Field* found = field.id == id ? &field : field.type.find(id)) return found;
  }
  return nullptr;
}

void Type::assignIds(int32_t& last) {
  for (Field& field : fields) field.id = ++last;
  for (Field& field : fields) field.type.assignIds(last);
}

Datum datumFromBytes(const Type& type, std::string_view bytes) {
  using enum Type::Kind;
  if (type.kind >= String && type.kind <= Fixed) return std::string(bytes);
  if (type.kind == Decimal && !bytes.empty() && bytes.size() <= sizeof(__int128)) {
    unsigned __int128 number = static_cast<signed char>(bytes[0]) < 0 ? -1 : 0;
    for (const unsigned char byte : bytes) number = number << 8 | byte;
    return static_cast<__int128>(number);
  }
  if (type.kind == Boolean && bytes.size() == 1) return __int128{bytes[0] != 0};
  if (type.kind >= Decimal || (bytes.size() != 4 && bytes.size() != 8)) return {};
  // A file from before its column was widened has the narrower bounds.
  if (type.isFloating()) return bytes.size() == 4 ? numberIn<float>(bytes) : numberIn<double>(bytes);
  return __int128{bytes.size() == 4 ? numberIn<int32_t>(bytes) : numberIn<int64_t>(bytes)};
}

std::string bytesOfDatum(const Type& type, const Datum& datum) {
  using enum Type::Kind;
  if (const auto* text = std::get_if<std::string>(&datum)) return *text;
  if (type.kind == Float) return std::string(asBytes(static_cast<float>(std::get<double>(datum))));
  if (type.kind == Double) return std::string(asBytes(std::get<double>(datum)));
  std::string bytes(asBytes(std::get<__int128>(datum)));
  if (type.kind != Decimal)
    return bytes.substr(0, type.kind == Boolean ? 1 : type.kind == Int || type.kind == Date ? 4 : 8);
  const auto onlyRepeatsSign = [&] {
    return bytes.back() == (static_cast<signed char>(bytes[bytes.size() - 2]) < 0 ? '\xFF' : '\0');
  };
  while (bytes.size() > 1 && onlyRepeatsSign()) bytes.pop_back();
  return {bytes.rbegin(), bytes.rend()};
}

std::string partitionKeyOf(const std::vector<Datum>& partition) {
  std::string key;
  for (const Datum& value : partition) {
    key += "nidt"[value.index()];
    const auto append = [&](std::string_view bytes) { boost::algorithm::hex(bytes, std::back_inserter(key)); };
    if (const auto* text = std::get_if<std::string>(&value)) append(*text);
    if (const auto* real = std::get_if<double>(&value)) append(asBytes(*real));
    if (std::holds_alternative<__int128>(value)) append(bytesOfDatum({Type::Kind::Decimal}, value));
    key += 'x';
  }
  return key;
}

std::vector<Datum> partitionFromKey(std::string_view key) {
  using enum Type::Kind;
  std::vector<Datum> partition;
  for (const std::string_view part : split(key, 'x')) {
    if (part.empty()) continue;
    const std::string bytes = boost::algorithm::unhex(std::string(part.substr(1)));
    partition.push_back(part[0] == 'n' ? Datum()
                                       : datumFromBytes({part[0] == 'i'   ? Decimal
                                                         : part[0] == 'd' ? Double
                                                                          : Binary},
                                                        bytes));
  }
  return partition;
}

}  // namespace bobbin::iceberg
