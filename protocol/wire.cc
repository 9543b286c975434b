#include "protocol/wire.h"

#include "protocol/reflection.h"

namespace bobbin::wire {
namespace {

kj::Array<capnp::word> aligned(std::string_view bytes) {
  auto words = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
  bytes.copy(words.asChars().begin(), words.asChars().size());
  return words;
}

}  // namespace

capnp::ReaderOptions unlimited() {
  capnp::ReaderOptions options;
  options.traversalLimitInWords = INT64_MAX;
  return options;
}

std::string toBytes(capnp::MessageBuilder& message) {
  const auto words = capnp::messageToFlatArray(message);
  return {words.asChars().begin(), words.asChars().size()};
}

FlatMessage::FlatMessage(std::string_view bytes) : words_(aligned(bytes)), reader_(words_, unlimited()) {}

void write(capnp::List<capnp::Text>::Builder out, const std::vector<std::string>& values) {
  for (size_t i = 0; i < values.size(); ++i) out.set(i, text(values[i]));
}

std::vector<std::string> read(capnp::List<capnp::Text>::Reader in) { return readValue<std::vector<std::string>>(in); }

std::vector<uint64_t> read(capnp::List<uint64_t>::Reader in) {
  std::vector<uint64_t> values(in.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = in[i];
  return values;
}

capnp::StructSchema::Field fieldNamed(capnp::StructSchema schema, std::string_view name) {
  return schema.getFieldByName(text(std::string(name)));
}

capnp::StructSchema::Field presenceFlagOf(capnp::StructSchema::Field number) {
  std::string name = read(number.getProto().getName());
  name[0] = static_cast<char>(std::toupper(name[0]));
  return fieldNamed(number.getContainingStruct(), "has" + name);
}

bool isSet(capnp::DynamicStruct::Reader in, capnp::StructSchema::Field field) {
  if (!field.getProto().isGroup()) return in.has(field, capnp::HasMode::NON_DEFAULT);
  const auto group = in.get(field).as<capnp::DynamicStruct>();
  for (const auto member : group.getSchema().getFields()) {
    if (isSet(group, member)) return true;
  }
  return false;
}

#define BOBBIN_DEFINE(Type)                                                             \
  void write(Type::Builder out, const bobbin::Type& value) { writeStruct(out, value); } \
  bobbin::Type read(Type::Reader in) { return readStruct<bobbin::Type>(in); }
BOBBIN_MESSAGES(BOBBIN_DEFINE)

}  // namespace bobbin::wire
