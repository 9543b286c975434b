#include <gtest/gtest.h>

#include "protocol/reflection.h"

namespace bobbin::wire {
namespace {

/// Gives every member, at any depth, a value of its own. `alternative` chooses within a variant.
template <typename Value>
void fill(Value& value, int& counter, size_t alternative = 0) {
  if constexpr (std::is_same_v<Value, std::string>) {
    value = "text " + std::to_string(++counter);
  } else if constexpr (std::is_enum_v<Value> || std::is_same_v<Value, bool>) {
    value = static_cast<Value>(1);
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, Duration>) {
    value = static_cast<Value>(++counter);
  } else if constexpr (kIsA<Value, std::vector>) {
    value.resize(2);
    for (auto& each : value) fill(each, counter);
  } else if constexpr (kIsA<Value, std::optional>) {
    fill(value.emplace(), counter);
  } else if constexpr (kIsA<Value, std::variant>) {
    value = [&]<size_t... Index>(std::index_sequence<Index...>) {
      return std::array{Value(std::in_place_index<Index>)...}.at(alternative);
    }(std::make_index_sequence<std::variant_size_v<Value>>());
    std::visit([&](auto& chosen) { fill(chosen, counter); }, value);
  } else {
    boost::pfr::for_each_field(value, [&](auto& member) { fill(member, counter); });
  }
}

void expectEveryFieldSet(capnp::DynamicStruct::Reader message) {
  const auto expectSet = [&](capnp::StructSchema::Field field) {
    if (field.getType().isVoid()) return;
    EXPECT_TRUE(isSet(message, field)) << field.getProto().getName().cStr() << " has no member";
    if (field.getType().isStruct()) expectEveryFieldSet(message.get(field).as<capnp::DynamicStruct>());
  };
  const auto fields = message.getSchema().getNonUnionFields();
  for (const auto field : fields) expectSet(field);
  if (message.getSchema().getUnionFields().size() > 0) expectSet(KJ_ASSERT_NONNULL(message.which()));
}

template <typename Root, typename Value>
void expectRoundTrip() {
  const size_t alternatives = capnp::Schema::from<Root>().getUnionFields().size();
  for (size_t alternative = 0; alternative < std::max<size_t>(alternatives, 1); ++alternative) {
    Value value;
    int counter = 0;
    fill(value, counter, alternative);
    const std::string bytes = encode<Root>(value);
    expectEveryFieldSet(FlatMessage(bytes).root<Root>());
    EXPECT_EQ(encode<Root>(decode<Root>(bytes)), bytes);
  }
}

#define BOBBIN_TEST(Type) \
  TEST(StructAndSchemaAgree, Type) { expectRoundTrip<Type, bobbin::Type>(); }
BOBBIN_MESSAGES(BOBBIN_TEST)

bobbin::StatementOutcome afterRoundTrip(const bobbin::StatementOutcome& outcome) {
  return std::get<bobbin::StatementOutcome>(decode<FromPlanner>(encode<FromPlanner>(bobbin::FromPlanner(outcome))));
}

TEST(Wire, TellsAMissingValueFromZero) {
  EXPECT_FALSE(afterRoundTrip({}).result);
  EXPECT_FALSE(afterRoundTrip({}).commit);
  EXPECT_EQ(afterRoundTrip({.result = 0}).result, 0U);
  EXPECT_TRUE(afterRoundTrip({.commit = bobbin::CommitSpec{}}).commit);
}

TEST(Wire, KeepsAnyBytes) {
  const std::string bytes("\0\xff a\0", 5);
  EXPECT_EQ(afterRoundTrip({.sessionChange = bytes}).sessionChange, bytes);
  EXPECT_EQ(decode<Failure>(encode<Failure>(bobbin::Failure{.message = bytes})).message, bytes);
}

}  // namespace
}  // namespace bobbin::wire
