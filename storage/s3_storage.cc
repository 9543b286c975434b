// S3 cannot rename. A staged file is therefore a multipart upload to its final key that nobody has completed, and
// the staging directory holds a small receipt for each such upload.

#include <nlohmann/json.hpp>
#include <set>

#include "common/log.h"
#include "common/units.h"
#include "storage/s3_client.h"

namespace bobbin {
namespace {

struct Receipt {
  std::string destination;
  /// Empty until the server has named it.
  std::string upload;
  /// By the server's clock.
  WallMicros begunAt = 0;
  std::vector<S3Client::Part> parts;

  std::string encode() const {
    std::vector<std::string> etags;
    etags.reserve(parts.size());
    for (const S3Client::Part& part : parts) etags.push_back(part.etag);
    return nlohmann::json{
        {"version", 1}, {"destination", destination}, {"upload", upload}, {"begun_at", begunAt}, {"etags", etags}}
        .dump();
  }

  static Receipt decode(const std::string& text) {
    const auto json = nlohmann::json::parse(text);
    Receipt receipt{json.at("destination"), json.at("upload"), json.at("begun_at")};
    for (const std::string etag : json.at("etags"))
      receipt.parts.push_back({static_cast<int>(receipt.parts.size()) + 1, etag});
    return receipt;
  }
};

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
      : client_(client), receiptPath_(std::move(receiptPath)), receipt_{std::move(destination)} {}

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
      receipt_.upload = client_.beginUpload(receipt_.destination);
      if (!receiptPath_.empty()) {
        client_.put(receiptPath_, receipt_.encode());
        receipt_.begunAt = client_.head(receiptPath_).value_or(ObjectInfo{}).modifiedAt;
      }
    }
    const int number = static_cast<int>(receipt_.parts.size()) + 1;
    receipt_.parts.push_back(client_.uploadPart(receipt_.destination, receipt_.upload, number, buffer_));
    buffer_.clear();
  }

  S3Client& client_;
  const std::string receiptPath_;
  Receipt receipt_;
  std::string buffer_;
  bool finished_ = false;
};

std::string parentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

class S3Storage : public Storage {
 public:
  explicit S3Storage(const S3Settings& settings) : client_(settings) {}

  std::unique_ptr<ObjectReader> open(const std::string& path) override {
    std::optional<ObjectInfo> info = client_.head(path);
    return info ? std::make_unique<S3Reader>(client_, std::move(*info)) : nullptr;
  }

  std::unique_ptr<ObjectWriter> create(const std::string& path) override {
    return std::make_unique<S3Writer>(client_, path, "");
  }

  std::vector<ObjectInfo> list(const std::string& directory, const std::string& prefix) override {
    return client_.list(directory + (directory.ends_with('/') ? "" : "/") + prefix);
  }

  void makeDirectory(const std::string&) override {}

  void removeDirectory(const std::string& path) override {
    try {
      for (const ObjectInfo& object : list(path, "")) client_.remove(object.path);
    } catch (const std::exception& error) {
      log::warn("objects stay behind", {{"error", error.what()}});
    }
  }

  std::unique_ptr<ObjectWriter> stage(const std::string& staged, const std::string& destination) override {
    return std::make_unique<S3Writer>(client_, destination, staged);
  }

  /// New objects appear before old ones go, so a crash in between loses nothing.
  void publish(const CommitSpec& commit) override {
    const std::string begunMark = commit.staging + "/begun";
    if (commit.mode == CommitMode::Create && !client_.head(begunMark)) {
      if (!list(commit.target, "").empty()) throwTargetNotEmpty(commit.target);
      client_.put(begunMark, "");
    }
    std::set<std::string> published;
    std::set<std::string> replacedDirectories;
    if (commit.mode == CommitMode::Overwrite) replacedDirectories.insert(commit.target);
    for (const StagedFile& file : commit.files) {
      const std::string& destination = *published.insert(complete(file.path)).first;
      if (commit.mode == CommitMode::ReplacePartitions) replacedDirectories.insert(parentOf(destination));
    }
    for (const std::string& directory : replacedDirectories) {
      for (const ObjectInfo& object : list(directory, "")) {
        if (!published.contains(object.path) && !object.path.starts_with(commit.staging + "/"))
          client_.remove(object.path);
      }
    }
  }

  void discardStaging(const std::string& staging) override {
    try {
      for (const ObjectInfo& object : list(staging, "")) {
        if (object.size == 0) continue;
        const Receipt receipt = readReceipt(object);
        receipt.upload.empty() ? client_.abortEmptyUploads(receipt.destination)
                               : client_.abortUpload(receipt.destination, receipt.upload);
      }
    } catch (const std::exception& error) {
      log::warn("unfinished uploads stay behind", {{"error", error.what()}});
    }
    removeDirectory(staging);
  }

 private:
  Receipt readReceipt(const ObjectInfo& object) {
    std::string text(object.size, '\0');
    client_.get(object, text, 0);
    return Receipt::decode(text);
  }

  /// Returns the path that the object now has.
  std::string complete(const std::string& receiptPath) {
    const std::optional<ObjectInfo> object = client_.head(receiptPath);
    if (!object) throwChanged(receiptPath);
    const Receipt receipt = readReceipt(*object);
    if (!client_.completeUpload(receipt.destination, receipt.upload, receipt.parts)) {
      // An earlier try completed it, unless someone aborted it, which leaves no object or an older one.
      constexpr WallMicros kClockSlack = 60'000'000;
      const std::optional<ObjectInfo> live = client_.head(receipt.destination);
      if (!live || live->modifiedAt + kClockSlack < receipt.begunAt) throwChanged(receipt.destination);
    }
    return receipt.destination;
  }

  S3Client client_;
};

}  // namespace
}  // namespace bobbin

extern "C" bobbin::Storage* bobbinOpenS3(const bobbin::S3Settings* settings) {
  return new bobbin::S3Storage(*settings);
}
