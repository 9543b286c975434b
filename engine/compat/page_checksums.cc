#include "engine/compat/page_checksums.h"

#include <zlib.h>

#include "engine/compat/check/override.h"
#include "engine/files/compression.h"
#include "parquet_reader.hpp"

// DuckDB ignores the checksum in a Parquet page's header, and the one that ends a gzipped page. They are checked here
// as the bytes pass, so nothing is read twice.
namespace duckdb {
namespace {

/// A thread reads a page's header and then its bytes, in one or two pieces, with nothing between.
struct PageInProgress {
  int64_t bytesLeft = 0;
  uint32_t expected = 0;
  uLong sum = 0;
};

thread_local PageInProgress pageInProgress;

bool checksPages(const ParquetReader& reader) {
  const auto* checking = dynamic_cast<const bobbin::PageChecking*>(&reader);
  // An encrypted page is authenticated as it is decrypted.
  return checking && checking->checksPages && !reader.parquet_options.encryption_config;
}

}  // namespace

const bobbin::OverrideOf<uint32_t(ParquetReader*, duckdb_apache::thrift::TBase&, TProtocol&)> kReadHeader(
    "_ZN6duckdb13ParquetReader4ReadERN13duckdb_apache6thrift5TBaseERNS2_8protocol9TProtocolE");
const bobbin::OverrideOf<uint32_t(ParquetReader*, TProtocol&, data_ptr_t, uint32_t)> kReadPage(
    "_ZN6duckdb13ParquetReader8ReadDataERN13duckdb_apache6thrift8protocol9TProtocolEPhj");
const bobbin::OverrideOf<void(ColumnReader*, CompressionCodec::type, const_data_ptr_t, idx_t, data_ptr_t, idx_t)>
    kDecompressPage("_ZN6duckdb12ColumnReader18DecompressInternalEN14duckdb_parquet16CompressionCodec4typeEPKhmPhm");

uint32_t ParquetReader::Read(duckdb_apache::thrift::TBase& object, TProtocol& iprot) {
  const uint32_t size = kReadHeader.original()(this, object, iprot);
  const auto* header = dynamic_cast<const PageHeader*>(&object);
  pageInProgress = {};
  if (header && header->__isset.crc && checksPages(*this))
    pageInProgress = {header->compressed_page_size, static_cast<uint32_t>(header->crc)};
  return size;
}

// NOLINTNEXTLINE(readability-identifier-naming): DuckDB's names.
uint32_t ParquetReader::ReadData(TProtocol& iprot, data_ptr_t buffer, const uint32_t buffer_size) {
  const uint32_t size = kReadPage.original()(this, iprot, buffer, buffer_size);
  PageInProgress& page = pageInProgress;
  if (page.bytesLeft <= 0 || buffer_size == 0) return size;
  page.sum = crc32(page.sum, buffer, buffer_size);
  page.bytesLeft -= buffer_size;
  if (page.bytesLeft <= 0 && page.sum != page.expected)
    throw IOException("The Parquet file \"%s\" is damaged: a page does not match its checksum", GetFileName());
  return size;
}

// NOLINTNEXTLINE(readability-identifier-naming): DuckDB's names.
void ColumnReader::DecompressInternal(CompressionCodec::type codec, const_data_ptr_t src, idx_t src_size,
                                      data_ptr_t dst, idx_t dst_size) {
  if (codec != CompressionCodec::GZIP || !checksPages(reader))
    return kDecompressPage.original()(this, codec, src, src_size, dst, dst_size);
  std::span<const char> input(const_char_ptr_cast(src), src_size);
  std::span<char> output(char_ptr_cast(dst), dst_size);
  const std::unique_ptr<bobbin::Decoder> decoder = bobbin::Decoder::make(bobbin::Compression::Gzip);
  try {
    do {
      if (!decoder->decode(input, output)) throw std::runtime_error("a page has the wrong length");
    } while (!output.empty());
  } catch (const std::runtime_error& error) {
    throw IOException("The Parquet file \"%s\" is damaged: %s", reader.GetFileName(), error.what());
  }
}

}  // namespace duckdb
