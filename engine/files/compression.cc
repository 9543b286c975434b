#include "engine/files/compression.h"

#include <bzlib.h>
#include <zlib.h>
#include <zstd.h>

#include <filesystem>
#include <stdexcept>

#include "common/invariant.h"
#include "common/text.h"

namespace bobbin {
namespace {

class GzipDecoder : public Decoder {
 public:
  GzipDecoder() {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  bool decode(std::span<const char>& input, std::span<char>& output) override {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input = input.last(stream_.avail_in);
    output = output.last(stream_.avail_out);
    if (status == Z_OK || status == Z_BUF_ERROR) return false;
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_STREAM_END)
      throw std::runtime_error(std::string("gzip: ") + (stream_.msg ? stream_.msg : "bad data"));
    inflateReset(&stream_);
    return true;
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder : public Decoder {
 public:
  ZstdDecoder() {
    if (!stream_) throw std::bad_alloc();
  }
  ~ZstdDecoder() override { ZSTD_freeDStream(stream_); }

  bool decode(std::span<const char>& input, std::span<char>& output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(stream_, &out, &in);
    if (ZSTD_isError(status) != 0) throw std::runtime_error(std::string("zstd: ") + ZSTD_getErrorName(status));
    input = input.subspan(in.pos);
    output = output.subspan(out.pos);
    return status == 0;
  }

 private:
  ZSTD_DStream* const stream_ = ZSTD_createDStream();
};

class Bzip2Decoder : public Decoder {
 public:
  Bzip2Decoder() { begin(); }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  bool decode(std::span<const char>& input, std::span<char>& output) override {
    stream_.next_in = const_cast<char*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = output.data();
    stream_.avail_out = output.size();
    const int status = BZ2_bzDecompress(&stream_);
    input = input.last(stream_.avail_in);
    output = output.last(stream_.avail_out);
    if (status == BZ_OK) return false;
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    if (status != BZ_STREAM_END)
      throw std::runtime_error(status == BZ_DATA_ERROR_MAGIC ? "bzip2: incorrect header"
                                                             : "bzip2: incorrect data check");
    BZ2_bzDecompressEnd(&stream_);
    begin();
    return true;
  }

 private:
  void begin() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  bz_stream stream_{};
};

std::string extensionOf(const std::filesystem::path& path) { return toLower(path.extension().native()); }

}  // namespace

Compression compressionOf(std::string_view path) {
  const std::string extension = extensionOf(path);
  if (extension == ".gz") return Compression::Gzip;
  if (extension == ".zst") return Compression::Zstd;
  return extension == ".bz2" ? Compression::Bzip2 : Compression::None;
}

std::string formatExtensionOf(std::string_view path) {
  return extensionOf(compressionOf(path) == Compression::None ? path : path.substr(0, path.rfind('.')));
}

std::unique_ptr<Decoder> Decoder::make(Compression compression) {
  invariant(compression != Compression::None, "only compressed data is decoded");
  if (compression == Compression::Gzip) return std::make_unique<GzipDecoder>();
  if (compression == Compression::Zstd) return std::make_unique<ZstdDecoder>();
  return std::make_unique<Bzip2Decoder>();
}

}  // namespace bobbin
