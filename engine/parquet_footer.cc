#include "engine/parquet_footer.h"

#include "common/bytes.h"
#include "common/error.h"
#include "common/invariant.h"
#include "thrift/protocol/TCompactProtocol.h"

namespace bobbin {
namespace {

using duckdb_apache::thrift::transport::TTransport;
using Protocol = duckdb_apache::thrift::protocol::TCompactProtocolT<TTransport>;

/// libduckdb leaves out Thrift's own memory buffer.
struct ThriftBuffer : TTransport {
  uint32_t read_virt(uint8_t* into, uint32_t size) override {
    const size_t count = bytes.copy(duckdb::char_ptr_cast(into), size, position);
    position += count;
    return count;
  }

  void write_virt(const uint8_t* from, uint32_t size) override {
    bytes.append(duckdb::const_char_ptr_cast(from), size);
  }

  string bytes;
  size_t position = 0;
};

}  // namespace

std::string_view footerIn(std::string_view tail) {
  constexpr size_t kTrailerBytes = 8;
  invariant(tail.size() >= kTrailerBytes, "a Parquet file ends in a trailer");
  const size_t trailer = tail.size() - kTrailerBytes;
  const auto size = ByteReader(tail.substr(trailer)).read<uint32_t>();
  if (size > trailer)
    throw Error(ErrorKind::User, "one task's Parquet footer is over 8 MiB; write fewer columns, or to more files");
  return tail.substr(trailer - size, size);
}

duckdb_parquet::FileMetaData decodeFooter(string bytes) {
  const auto buffer = std::make_shared<ThriftBuffer>();
  buffer->bytes = std::move(bytes);
  Protocol protocol(buffer);
  duckdb_parquet::FileMetaData footer;
  footer.read(&protocol);
  return footer;
}

string encodeFooter(const duckdb_parquet::FileMetaData& footer) {
  const auto buffer = std::make_shared<ThriftBuffer>();
  Protocol protocol(buffer);
  footer.write(&protocol);
  return std::move(buffer->bytes);
}

}  // namespace bobbin
