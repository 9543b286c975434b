#include "storage/s3_storage.h"

#include <system_error>

#include "common/log.h"
#include "common/units.h"
#include "storage/s3_receipt.h"

namespace bobbin {
namespace {

class S3Reader : public ObjectReader {
 public:
  S3Reader(S3Client& client, ObjectInfo info) : client_(client), info_(std::move(info)) {}

  const ObjectInfo& info() const override { return info_; }
  void readAt(std::span<char> buffer, uint64_t offset) override { client_.get(info_, buffer, offset); }
  /// Every read is conditional on the ETag.
  void requireUnchanged() override {}

 private:
  S3Client& client_;
  const ObjectInfo info_;
};

class S3Writer : public ObjectWriter {
 public:
  /// With a `receiptPath`, the upload is left for the commit to complete.
  S3Writer(S3Client& client, std::string destination, std::string receiptPath)
      : client_(client), receiptPath_(std::move(receiptPath)), receipt_{std::move(destination)} {
    if (!receiptPath_.empty()) receipt_.label = std::to_string(std::hash<std::string>()(receiptPath_));
  }

  ~S3Writer() override {
    if (finished_ || receipt_.upload.empty()) return;
    try {
      client_.abortUpload(receipt_.destination, receipt_.upload);
    } catch (const std::exception& error) {
      log::warn("an unfinished upload stays behind", {{"error", error.what()}});
    }
  }

  void write(std::string_view head, std::string_view body) override {
    buffer_.append(head).append(body);
    // S3 takes 10,000 parts of at least 5 MiB. Growing them reaches its largest object.
    constexpr size_t kPartsPerDoubling = 1000;
    if (buffer_.size() >= (8 * kMiB) << (receipt_.parts.size() / kPartsPerDoubling)) sendPart();
  }

  void finish() override {
    if (receiptPath_.empty() && receipt_.upload.empty()) return client_.put(receipt_.destination, buffer_);
    if (!buffer_.empty() || receipt_.parts.empty()) sendPart();
    if (!receiptPath_.empty()) {
      client_.put(receiptPath_, receipt_.encode());
    } else if (!client_.completeUpload(receipt_.destination, receipt_.upload, receipt_.parts) &&
               !client_.head(receipt_.destination)) {
      throw std::system_error(std::make_error_code(std::errc::io_error),
                              "S3 lost the upload of " + receipt_.destination);
    }
    finished_ = true;
  }

 private:
  void sendPart() {
    if (receipt_.upload.empty()) {
      // The two receipts let the job's clean-up abort the upload, whenever this process dies.
      if (!receiptPath_.empty()) client_.put(receiptPath_, receipt_.encode());
      receipt_.upload = client_.beginUpload(receipt_.destination, receipt_.label);
      if (!receiptPath_.empty()) client_.put(receiptPath_, receipt_.encode());
    }
    const int number = static_cast<int>(receipt_.parts.size()) + 1;
    receipt_.parts.push_back(client_.uploadPart(receipt_.destination, receipt_.upload, number, buffer_));
    buffer_.clear();
  }

  S3Client& client_;
  const std::string receiptPath_;
  S3Receipt receipt_;
  std::string buffer_;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<ObjectReader> S3Storage::open(const std::string& path) {
  std::optional<S3Client::Head> head = client_.head(path);
  return head ? std::make_unique<S3Reader>(client_, std::move(head->info)) : nullptr;
}

std::unique_ptr<ObjectWriter> S3Storage::create(const std::string& path) {
  return std::make_unique<S3Writer>(client_, path, "");
}

std::vector<ObjectInfo> S3Storage::list(const std::string& directory, const std::string& prefix) {
  return client_.list(directory + (directory.ends_with('/') ? "" : "/") + prefix);
}

void S3Storage::removeDirectory(const std::string& path) {
  try {
    for (const ObjectInfo& object : list(path, "")) client_.remove(object.path);
  } catch (const std::exception& error) {
    log::warn("objects stay behind", {{"error", error.what()}});
  }
}

std::unique_ptr<ObjectWriter> S3Storage::stage(const std::string& staged, const std::string& destination) {
  return std::make_unique<S3Writer>(client_, destination, staged);
}

}  // namespace bobbin
