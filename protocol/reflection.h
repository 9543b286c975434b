#pragma once

#include <capnp/dynamic.h>
#include <kj/debug.h>

#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>
#include <variant>

#include "protocol/wire.h"

// Copies between any plain struct and the Cap'n Proto struct or group whose fields have the same names. A member with
// no such field throws.
//
//   C++                     schema
//   number, bool, enum      the same; enumerants match by position
//   Duration                a number of microseconds
//   std::string             Text or Data
//   std::vector             List
//   struct with no member   Void
//   std::variant            the struct's unnamed union; alternatives match by position
//   std::optional<struct>   a struct or group that may be left unset
//   std::optional<number>   the number `x`, beside the Bool `hasX`
namespace bobbin::wire {

template <typename Type, template <typename...> typename Template>
constexpr bool kIsA = false;
template <typename... Arguments, template <typename...> typename Template>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <typename Value>
void writeStruct(capnp::DynamicStruct::Builder out, const Value& value);
template <typename Value>
Value readStruct(capnp::DynamicStruct::Reader in);

/// `where` is a field of the struct `out`, or an index of the list `out`.
template <typename Builder, typename Place, typename Value>
void writeAt(Builder out, Place where, capnp::Type type, const Value& value) {
  if constexpr (std::is_arithmetic_v<Value>) {
    out.set(where, value);
  } else if constexpr (std::is_enum_v<Value>) {
    out.set(where, capnp::DynamicEnum(type.asEnum(), static_cast<uint16_t>(value)));
  } else if constexpr (std::is_same_v<Value, Duration>) {
    out.set(where, value.count());
  } else if constexpr (std::is_same_v<Value, std::string>) {
    out.set(where, type.isData() ? capnp::DynamicValue::Reader(blob(value)) : text(value));
  } else if constexpr (kIsA<Value, std::vector>) {
    auto list = out.init(where, value.size()).template as<capnp::DynamicList>();
    const capnp::Type element = type.asList().getElementType();
    for (uint32_t index = 0; index < value.size(); ++index) writeAt(list, index, element, value[index]);
  } else if constexpr (std::is_empty_v<Value>) {
    out.set(where, capnp::VOID);
  } else if constexpr (std::is_same_v<Builder, capnp::DynamicList::Builder>) {
    writeStruct(out[where].template as<capnp::DynamicStruct>(), value);
  } else {
    writeStruct(out.init(where).template as<capnp::DynamicStruct>(), value);
  }
}

template <typename Value>
Value readValue(const capnp::DynamicValue::Reader& in) {
  if constexpr (std::is_arithmetic_v<Value>) {
    return in.as<Value>();
  } else if constexpr (std::is_enum_v<Value>) {
    return static_cast<Value>(in.as<capnp::DynamicEnum>().getRaw());
  } else if constexpr (std::is_same_v<Value, Duration>) {
    return Duration(in.as<int64_t>());
  } else if constexpr (std::is_same_v<Value, std::string>) {
    return read(in.as<capnp::Data>());
  } else if constexpr (kIsA<Value, std::vector>) {
    Value values;
    for (const auto& each : in.as<capnp::DynamicList>()) values.push_back(readValue<typename Value::value_type>(each));
    return values;
  } else if constexpr (std::is_empty_v<Value>) {
    return {};
  } else {
    return readStruct<Value>(in.as<capnp::DynamicStruct>());
  }
}

capnp::StructSchema::Field fieldNamed(capnp::StructSchema schema, std::string_view name);
/// The `hasX` of `x`.
capnp::StructSchema::Field presenceFlagOf(capnp::StructSchema::Field number);
bool isSet(capnp::DynamicStruct::Reader in, capnp::StructSchema::Field field);

template <typename Member>
void writeMember(capnp::DynamicStruct::Builder out, capnp::StructSchema::Field field, const Member& member) {
  if constexpr (kIsA<Member, std::optional>) {
    if (!member) return;
    if constexpr (std::is_arithmetic_v<typename Member::value_type>) out.set(presenceFlagOf(field), true);
    writeAt(out, field, field.getType(), *member);
  } else {
    writeAt(out, field, field.getType(), member);
  }
}

template <typename Member>
void readMember(capnp::DynamicStruct::Reader in, capnp::StructSchema::Field field, Member& member) {
  if constexpr (kIsA<Member, std::optional>) {
    using Held = typename Member::value_type;
    if (isSet(in, std::is_arithmetic_v<Held> ? presenceFlagOf(field) : field)) member = readValue<Held>(in.get(field));
  } else {
    member = readValue<Member>(in.get(field));
  }
}

template <typename Variant, size_t Index = 0>
Variant readAlternative(size_t wanted, const capnp::DynamicValue::Reader& in) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    throw std::runtime_error("a message is of an unknown kind");
  } else {
    if (wanted != Index) return readAlternative<Variant, Index + 1>(wanted, in);
    return Variant(std::in_place_index<Index>, readValue<std::variant_alternative_t<Index, Variant>>(in));
  }
}

template <typename Value>
void writeStruct(capnp::DynamicStruct::Builder out, const Value& value) {
  if constexpr (kIsA<Value, std::variant>) {
    const auto field = out.getSchema().getUnionFields()[value.index()];
    std::visit([&](const auto& chosen) { writeAt(out, field, field.getType(), chosen); }, value);
  } else {
    constexpr auto kNames = boost::pfr::names_as_array<Value>();
    boost::pfr::for_each_field(value, [&](const auto& member, size_t index) {
      writeMember(out, fieldNamed(out.getSchema(), kNames[index]), member);
    });
  }
}

template <typename Value>
Value readStruct(capnp::DynamicStruct::Reader in) {
  if constexpr (kIsA<Value, std::variant>) {
    const auto field = KJ_REQUIRE_NONNULL(in.which(), "a message is of an unknown kind");
    return readAlternative<Value>(field.getProto().getDiscriminantValue(), in.get(field));
  } else {
    constexpr auto kNames = boost::pfr::names_as_array<Value>();
    Value value;
    boost::pfr::for_each_field(
        value, [&](auto& member, size_t index) { readMember(in, fieldNamed(in.getSchema(), kNames[index]), member); });
    return value;
  }
}

}  // namespace bobbin::wire
