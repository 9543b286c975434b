#include "tables/iceberg/avro.h"

#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <boost/algorithm/hex.hpp>

#include "common/secret.h"
#include "common/units.h"

namespace bobbin::iceberg {
namespace {

constexpr std::string_view kAvroMagic = "Obj\1";
constexpr size_t kSyncBytes = 16;
constexpr size_t kLargestBlock = 512 * kMiB;

void requireModest(size_t bytes) {
  if (bytes > kLargestBlock) refuse("it unpacks to over {}", formatBytes(kLargestBlock));
}

class SchemaParser {
 public:
  AvroType parse(const Json& json) {
    using enum AvroType::Kind;
    static constexpr auto kNames =
        std::to_array<std::string_view>({"null", "boolean", "int", "long", "float", "double", "bytes", "string",
                                         "fixed", "enum", "record", "array", "map"});
    // Names that refer to each other could stand for any number.
    constexpr size_t kMostTypes = 10'000;
    if (++count_ > kMostTypes) refuse("its Avro schema has over {} types", kMostTypes);
    AvroType type{Union};
    if (json.is_array()) {
      for (const Json& branch : json) type.parts.push_back(parse(branch));
      return type;
    }
    const Json& name = json.is_object() ? json.at("type") : json;
    if (!name.is_string()) return parse(name);
    const auto* found = std::ranges::find(kNames, name.get<std::string>());
    if (found == kNames.end()) return parse(*named_.at(shortName(name)));
    type.kind = static_cast<AvroType::Kind>(found - kNames.begin());
    if (json.is_object()) type.logicalType = json.value("logicalType", "");
    if (type.kind == Fixed) type.size = json.at("size");
    if (type.kind == Array || type.kind == Map)
      type.parts.push_back(parse(json.at(type.kind == Array ? "items" : "values")));
    if (type.kind == Record) {
      for (const Json& field : json.at("fields"))
        type.parts.emplace_back(parse(field.at("type"))).name = field.at("name");
    }
    // Only now, so that no type holds itself.
    if (type.kind >= Fixed && type.kind <= Record) named_.emplace(shortName(json.at("name")), &json);
    return type;
  }

 private:
  static std::string shortName(const std::string& name) { return name.substr(name.rfind('.') + 1); }

  std::map<std::string, const Json*> named_;
  size_t count_ = 0;
};

std::string unzstd(std::string_view bytes) {
  const std::unique_ptr<ZSTD_DStream, size_t (*)(ZSTD_DStream*)> stream(ZSTD_createDStream(), ZSTD_freeDStream);
  ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
  std::string out;
  for (std::array<char, 64 * kKiB> piece;;) {
    ZSTD_outBuffer room{piece.data(), piece.size(), 0};
    const size_t pending = ZSTD_decompressStream(stream.get(), &room, &in);
    requireModest(out.append(piece.data(), room.pos).size());
    if (pending == 0 && in.pos == in.size) return out;
    if (ZSTD_isError(pending) != 0 || (in.pos == in.size && room.pos < room.size))
      refuse("a block of it is not whole zstandard");
  }
}

std::string unsnappy(std::string_view bytes) {
  const std::string_view body = ByteReader(bytes).take(bytes.size() - sizeof(uint32_t));
  size_t size = 0;
  snappy::GetUncompressedLength(body.data(), body.size(), &size);
  requireModest(size);
  std::string out;
  const bool isWhole = snappy::Uncompress(body.data(), body.size(), &out) &&
                       crc32_z(0, reinterpret_cast<const Bytef*>(out.data()), out.size()) ==
                           ByteReader(bytes.substr(body.size())).readBigEndian<uint32_t>();
  if (!isWhole) refuse("a block of it is not whole snappy");
  return out;
}

std::string unpackBlock(const std::string& codec, std::string_view bytes) {
  if (codec == "deflate") return inflated(bytes, false);
  if (codec == "zstandard") return unzstd(bytes);
  if (codec == "snappy") return unsnappy(bytes);
  if (!codec.empty() && codec != "null") refuse("Bobbin does not support the Avro codec {}", codec);
  return std::string(bytes);
}

std::string deflated(const std::string& bytes) {
  constexpr size_t kHeaderBytes = 2;
  constexpr size_t kChecksumBytes = 4;
  uLongf size = compressBound(bytes.size());
  std::string out(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(),
                Z_BEST_SPEED) != Z_OK)
    throw std::bad_alloc();
  return out.substr(kHeaderBytes, size - kHeaderBytes - kChecksumBytes);
}

}  // namespace

std::string inflated(std::string_view bytes, bool isGzip) {
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data())),
                  .avail_in = static_cast<uInt>(bytes.size())};
  if (inflateInit2(&stream, isGzip ? 16 + MAX_WBITS : -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  std::string out;
  for (std::array<char, 64 * kKiB> piece;;) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    requireModest(out.append(piece.data(), piece.size() - stream.avail_out).size());
    if (status == Z_STREAM_END) return out;
    if (status != Z_OK) refuse("its compressed data is damaged or cut off");
  }
}

int64_t AvroReader::number() {
  uint64_t zigzag = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = in_.read<uint8_t>();
    zigzag |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
  }
  refuse("it has a number of over 64 bits");
}

const AvroType& AvroReader::branchOf(const AvroType& type) {
  const AvroType* branch = &type;
  while (branch->kind == AvroType::Kind::Union) branch = &branch->parts.at(number());
  return *branch;
}

Datum AvroReader::scalar(const AvroType& type) {
  using enum AvroType::Kind;
  const AvroType& branch = branchOf(type);
  switch (branch.kind) {
    case Null:
      return {};
    case Boolean:
      return __int128{in_.read<uint8_t>() != 0};
    case Int:
    case Long:
    case Enum:
      return __int128{number()};
    case Float:
      return in_.read<float>();
    case Double:
      return in_.read<double>();
    case Bytes:
    case String:
    case Fixed:
      break;
    default:
      refuse("it has a nested value where a plain one belongs");
  }
  std::string bytes(branch.kind == Fixed ? in_.take(branch.size) : counted());
  if (branch.logicalType == "decimal") return datumFromBytes({Type::Kind::Decimal}, bytes);
  if (branch.logicalType != "uuid" || bytes.size() == 16) return bytes;
  std::erase(bytes, '-');
  return boost::algorithm::unhex(bytes);
}

int64_t AvroReader::integer(const AvroType& type, int64_t ifNull) {
  const Datum value = scalar(type);
  return isNone(value) ? ifNull : static_cast<int64_t>(std::get<__int128>(value));
}

std::optional<std::string> AvroReader::bytes(const AvroType& type) {
  Datum value = scalar(type);
  return isNone(value) ? std::nullopt : std::optional(std::get<std::string>(std::move(value)));
}

void AvroReader::visitParts(const AvroType& branch, const Visit& visit) {
  if (branch.kind == AvroType::Kind::Record) return void(std::ranges::for_each(branch.parts, std::cref(visit)));
  if (branch.kind == AvroType::Kind::Null) return;
  for (int64_t count = number(); count != 0; count = number()) {
    // A negative count is followed by the block's size.
    if (count < 0) number();
    for (; count != 0; count += count < 0 ? 1 : -1) {
      const size_t before = in_.rest().size();
      if (branch.kind == AvroType::Kind::Map) counted();
      visit(branch.parts.at(0));
      if (in_.rest().size() == before) refuse("it has a list of items that take no room");
    }
  }
}

void AvroReader::forEach(const AvroType& type, const Visit& visit) { visitParts(branchOf(type), visit); }

void AvroReader::skip(const AvroType& type) {
  const AvroType& branch = branchOf(type);
  if (branch.kind < AvroType::Kind::Record) return void(scalar(branch));
  visitParts(branch, [this](const AvroType& part) { skip(part); });
}

void readAvroFile(std::string_view file, const std::function<void(AvroReader&, const AvroType&)>& readRecord) {
  if (!file.starts_with(kAvroMagic)) refuse("it is not an Avro file");
  AvroReader in(file.substr(kAvroMagic.size()));
  std::map<std::string_view, std::string> properties;
  for (int64_t count = in.number(); count != 0; count = in.number()) {
    if (count < 0) in.number();
    for (; count != 0; count += count < 0 ? 1 : -1) {
      const std::string_view name = in.counted();
      properties[name] = in.counted();
    }
  }
  const AvroType type = SchemaParser().parse(parseJson(properties["avro.schema"]));
  const std::string_view sync = in.raw().take(kSyncBytes);
  while (!in.raw().rest().empty()) {
    const int64_t records = in.number();
    const std::string block = unpackBlock(properties["avro.codec"], in.counted());
    if (in.raw().take(kSyncBytes) != sync || records > std::ssize(block)) refuse("a block of it is damaged");
    AvroReader reader(block);
    for (int64_t record = 0; record < records; ++record) readRecord(reader, type);
    if (!reader.raw().rest().empty()) refuse("a block of it has more than its records");
  }
}

AvroWriter& AvroWriter::number(int64_t value) {
  uint64_t zigzag = static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
  for (; zigzag >= 0x80; zigzag >>= 7) out_ += static_cast<char>(zigzag | 0x80);
  out_ += static_cast<char>(zigzag);
  return *this;
}

AvroWriter& AvroWriter::counted(std::string_view bytes) { return number(std::ssize(bytes)).raw(bytes); }

std::string AvroWriter::file(const Json& schema, std::map<std::string, std::string> properties, size_t records) const {
  properties["avro.schema"] = schema.dump();
  properties["avro.codec"] = "deflate";
  const std::string sync = randomHex(kSyncBytes / 2);
  AvroWriter whole;
  whole.raw(kAvroMagic).array(properties, [&](const auto& entry) { whole.counted(entry.first).counted(entry.second); });
  whole.raw(sync);
  if (records > 0) whole.number(static_cast<int64_t>(records)).counted(deflated(out_)).raw(sync);
  return std::move(whole.out_);
}

}  // namespace bobbin::iceberg
