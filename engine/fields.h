#pragma once

#include "duckdb/common/serializer/binary_deserializer.hpp"
#include "duckdb/common/serializer/binary_serializer.hpp"
#include "duckdb/common/serializer/memory_stream.hpp"
#include "engine/duck.h"

// Serialises by position, with DuckDB's serializer so that its types and plans can be fields. One list of fields
// serves both directions.
namespace bobbin {

class FieldWriter {
 public:
  explicit FieldWriter(Serializer& out) : out_(out) {}

  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (write(fields), ...);
  }

 private:
  template <typename Field>
  void write(const Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      out_.WriteProperty(next_++, "", static_cast<uint8_t>(field));
    } else {
      out_.WriteProperty(next_++, "", field);
    }
  }

  Serializer& out_;
  field_id_t next_ = 1;
};

class FieldReader {
 public:
  explicit FieldReader(Deserializer& in) : in_(in) {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    ((fields = next<Fields>()), ...);
  }

  template <typename Field>
  Field next() {
    if constexpr (std::is_enum_v<Field>) {
      return static_cast<Field>(in_.ReadProperty<uint8_t>(next_++, ""));
    } else {
      return in_.ReadProperty<Field>(next_++, "");
    }
  }

 private:
  Deserializer& in_;
  field_id_t next_ = 1;
};

/// Lets a struct be a field.
#define BOBBIN_FIELDS(Type, ...)                                           \
  void Serialize(Serializer& out) const { FieldWriter{out}(__VA_ARGS__); } \
  void readFields(Deserializer& in) { FieldReader{in}(__VA_ARGS__); }      \
  static Type Deserialize(Deserializer& in) {                              \
    Type value;                                                            \
    value.readFields(in);                                                  \
    return value;                                                          \
  }

inline string packWith(const std::function<void(Serializer&)>& write) {
  MemoryStream stream;
  SerializationOptions options;
  options.serialization_compatibility = SerializationCompatibility::Latest();
  BinarySerializer out(stream, options);
  out.Begin();
  write(out);
  out.End();
  return {const_char_ptr_cast(stream.GetData()), stream.GetPosition()};
}

/// Plans and expressions need a `context` with an open transaction.
inline void unpackWith(optional_ptr<ClientContext> context, std::string_view bytes,
                       const std::function<void(Deserializer&)>& read) {
  MemoryStream stream(data_ptr_cast(const_cast<char*>(bytes.data())), bytes.size());
  bound_parameter_map_t parameters;
  BinaryDeserializer in(stream);
  if (context) in.Set<ClientContext&>(*context);
  in.Set<bound_parameter_map_t&>(parameters);
  in.Begin();
  read(in);
  in.End();
}

template <typename... Fields>
string pack(const Fields&... fields) {
  return packWith([&](Serializer& out) { FieldWriter{out}(fields...); });
}

template <typename... Fields>
void unpack(optional_ptr<ClientContext> context, std::string_view bytes, Fields&... fields) {
  unpackWith(context, bytes, [&](Deserializer& in) { FieldReader{in}(fields...); });
}

}  // namespace bobbin
