#pragma once

#include "duckdb/common/serializer/binary_deserializer.hpp"
#include "duckdb/common/serializer/binary_serializer.hpp"
#include "duckdb/common/serializer/memory_stream.hpp"
#include "engine/duck.h"

// Serialises by position, with DuckDB's serializer so that its types and plans can be fields. One list of fields
// serves both directions.
namespace bobbin {

template <typename Field>
concept ListOfEnums = std::is_enum_v<typename Field::value_type>;

template <typename To>
To convertEach(const auto& items) {
  To converted;
  for (const auto item : items) converted.push_back(static_cast<To::value_type>(item));
  return converted;
}

class FieldWriter {
 public:
  explicit FieldWriter(duckdb::Serializer& out) : out_(out) {}

  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (write(fields), ...);
  }

 private:
  template <typename Field>
  void write(const Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      out_.WriteProperty(next_++, "", static_cast<uint8_t>(field));
    } else if constexpr (ListOfEnums<Field>) {
      out_.WriteProperty(next_++, "", convertEach<vector<uint8_t>>(field));
    } else {
      out_.WriteProperty(next_++, "", field);
    }
  }

  duckdb::Serializer& out_;
  duckdb::field_id_t next_ = 1;
};

class FieldReader {
 public:
  explicit FieldReader(duckdb::Deserializer& in) : in_(in) {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    ((fields = next<Fields>()), ...);
  }

  template <typename Field>
  Field next() {
    if constexpr (std::is_enum_v<Field>) {
      return static_cast<Field>(in_.ReadProperty<uint8_t>(next_++, ""));
    } else if constexpr (ListOfEnums<Field>) {
      return convertEach<Field>(in_.ReadProperty<vector<uint8_t>>(next_++, ""));
    } else {
      return in_.ReadProperty<Field>(next_++, "");
    }
  }

 private:
  duckdb::Deserializer& in_;
  duckdb::field_id_t next_ = 1;
};

/// Lets a struct be a field.
#define BOBBIN_FIELDS(Type, ...)                                                   \
  void Serialize(duckdb::Serializer& out) const { FieldWriter{out}(__VA_ARGS__); } \
  void readFields(duckdb::Deserializer& in) { FieldReader{in}(__VA_ARGS__); }      \
  static Type Deserialize(duckdb::Deserializer& in) {                              \
    Type value;                                                                    \
    value.readFields(in);                                                          \
    return value;                                                                  \
  }

inline string packWith(const std::function<void(duckdb::Serializer&)>& write) {
  duckdb::MemoryStream stream;
  duckdb::SerializationOptions options;
  options.serialization_compatibility = duckdb::SerializationCompatibility::Latest();
  duckdb::BinarySerializer out(stream, options);
  out.Begin();
  write(out);
  out.End();
  return {duckdb::const_char_ptr_cast(stream.GetData()), stream.GetPosition()};
}

/// Plans and expressions need a `context` with an open transaction.
inline void unpackWith(optional_ptr<ClientContext> context, std::string_view bytes,
                       const std::function<void(duckdb::Deserializer&)>& read) {
  duckdb::MemoryStream stream(duckdb::data_ptr_cast(const_cast<char*>(bytes.data())), bytes.size());
  duckdb::bound_parameter_map_t parameters;
  duckdb::BinaryDeserializer in(stream);
  if (context) in.Set<ClientContext&>(*context);
  in.Set<duckdb::bound_parameter_map_t&>(parameters);
  in.Begin();
  read(in);
  in.End();
}

template <typename... Fields>
string pack(const Fields&... fields) {
  return packWith([&](duckdb::Serializer& out) { FieldWriter{out}(fields...); });
}

template <typename... Fields>
void unpack(optional_ptr<ClientContext> context, std::string_view bytes, Fields&... fields) {
  unpackWith(context, bytes, [&](duckdb::Deserializer& in) { FieldReader{in}(fields...); });
}

}  // namespace bobbin
