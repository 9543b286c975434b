#pragma once

#include <functional>
#include <map>

#include "common/bytes.h"
#include "tables/iceberg/schema.h"

// Avro's container files, as far as manifests need them.
namespace bobbin::iceberg {

struct AvroType {
  enum class Kind : uint8_t {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed,
    Enum,
    Record,
    Array,
    Map,
    Union
  };

  Kind kind = Kind::Null;
  /// Of a record's field.
  std::string name;
  size_t size = 0;
  std::string logicalType;
  std::vector<AvroType> parts;
};

/// Reads values in the order in which they lie. Each call takes the value's type, sees through a union, and throws on
/// damage.
class AvroReader {
 public:
  using Visit = std::function<void(const AvroType&)>;

  explicit AvroReader(std::string_view bytes) : in_(bytes) {}

  /// None for a null.
  Datum scalar(const AvroType& type);
  int64_t integer(const AvroType& type, int64_t ifNull);
  std::optional<std::string> bytes(const AvroType& type);
  /// `visit` must read or skip each field of the record, or each item of the array. A null has none.
  void forEach(const AvroType& type, const Visit& visit);
  void skip(const AvroType& type);

  /// With no union before them.
  int64_t number();
  std::string_view counted() { return in_.take(number()); }
  ByteReader& raw() { return in_; }

 private:
  const AvroType& branchOf(const AvroType& type);
  void visitParts(const AvroType& branch, const Visit& visit);

  ByteReader in_;
};

/// Has `readRecord` read each record of the file.
void readAvroFile(std::string_view file, const std::function<void(AvroReader&, const AvroType&)>& readRecord);

class AvroWriter {
 public:
  AvroWriter& number(int64_t value);
  AvroWriter& counted(std::string_view bytes);
  AvroWriter& raw(std::string_view bytes) {
    out_ += bytes;
    return *this;
  }
  /// For a union of null and another type. Returns `isThere`.
  bool optional(bool isThere) {
    number(isThere ? 1 : 0);
    return isThere;
  }
  void array(const auto& items, const auto& write) {
    if (const auto count = std::ranges::distance(items); count > 0) number(count);
    for (const auto& item : items) write(item);
    number(0);
  }

  /// What has been written, which is so many records, as a deflated file.
  std::string file(const Json& schema, std::map<std::string, std::string> properties, size_t records) const;

 private:
  std::string out_;
};

/// Takes a gzip stream, or else a bare deflated one.
std::string inflated(std::string_view bytes, bool isGzip);

}  // namespace bobbin::iceberg
