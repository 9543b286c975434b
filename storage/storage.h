#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/error.h"

// Where inputs, outputs and the spool live: a file system that every node sees, or S3. Paths are absolute, or
// `s3://bucket/key`. A failure that the user must mend throws an `Error` of kind User; others a `std::system_error`.
namespace bobbin {

inline bool isS3Path(std::string_view path) { return path.starts_with("s3://"); }

/// The version of a table's file, which is never written twice. A reader takes whichever it finds.
constexpr const char* kImmutableVersion = "immutable";

struct ObjectInfo {
  std::string path;
  uint64_t size = 0;
  /// Differs once the content does.
  std::string version;
  WallMicros modifiedAt = 0;
};

struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
};

inline uint64_t totalSize(const std::vector<Extent>& extents) {
  uint64_t total = 0;
  for (const Extent& extent : extents) total += extent.size;
  return total;
}

/// Bytes that are being fetched ahead of their reader. They take memory for as long as this is held.
using Prefetch = std::shared_ptr<void>;

/// Thread-safe.
class ObjectReader {
 public:
  virtual ~ObjectReader() = default;
  /// As it was when opened.
  virtual const ObjectInfo& info() const = 0;
  /// Fills `buffer`, or throws.
  virtual void readAt(std::span<char> buffer, uint64_t offset) = 0;
  /// Throws if what was read may mix two versions.
  virtual void requireUnchanged() = 0;
  /// Begins to fetch these, for any reader of this version. A file system needs no such hint.
  virtual Prefetch expect(const std::vector<Extent>& /*extents*/) { return nullptr; }
};

/// For one thread at a time. Destroying an unfinished writer discards what it wrote.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;
  /// Appends `head` and then `body`.
  virtual void write(std::string_view head, std::string_view body = {}) = 0;
  virtual void finish() = 0;
};

/// Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;

  /// Null if there is no such object.
  virtual std::unique_ptr<ObjectReader> open(const std::string& path) = 0;
  /// For an object that was seen before. On S3 this takes no request, and a change shows only when it is read.
  virtual std::unique_ptr<ObjectReader> reopen(const ObjectInfo& seen) { return open(seen.path); }
  /// The object appears, whole, at `finish`. Its directory must exist.
  virtual std::unique_ptr<ObjectWriter> create(const std::string& path) = 0;
  /// Every object below `directory`, at any depth, whose relative name starts with `prefix`; sorted by path.
  virtual std::vector<ObjectInfo> list(const std::string& directory, const std::string& prefix = "") = 0;
  /// Makes the missing directories above it too. Does nothing on S3.
  virtual void makeDirectory(const std::string& path) = 0;
  /// Makes one directory, unless it is there already. Its parent must exist. Does nothing on S3.
  virtual void makeSubdirectory(const std::string& path) = 0;
  /// Removes what it can, and never throws.
  virtual void removeDirectory(const std::string& path) = 0;

  /// Writes, durably but unseen, what a commit can later make `destination`. `staged` is a new name in a staging
  /// directory, which must exist.
  virtual std::unique_ptr<ObjectWriter> stage(const std::string& staged, const std::string& destination) = 0;
};

/// An input is not what it was when the job first saw it.
class InputChanged : public Error {
  using Error::Error;
};

[[noreturn]] inline void throwChanged(const std::string& path) {
  throw InputChanged(ErrorKind::User, "the file \"" + path + "\" changed while the job was running");
}

}  // namespace bobbin
