#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/clock.h"
#include "common/units.h"
#include "protocol/client.h"
#include "protocol/s3_settings.h"

namespace bobbin {

using StringMap = std::map<std::string, std::string>;

enum class ExchangeKind : uint8_t { Local, Spool };

/// A job's settings. An empty optional stands for `auto`.
struct JobSettings {
  static constexpr uint32_t kMaxPartitions = 10'000;

  std::optional<uint64_t> fragmentSize;
  std::optional<uint32_t> partitions;
  std::optional<uint64_t> broadcastThreshold;
  ExchangeKind exchange = ExchangeKind::Local;
  std::optional<uint64_t> containerMemory;
  std::optional<uint32_t> containerCores;
  uint32_t taskRetries = 3;
  bool speculation = true;
  bool lenientReading = false;
  /// Whether the rows of every query are kept, and not only the last one's.
  bool allResults = false;
  /// Empty for the cluster's first queue.
  std::string queue;

  /// Throws a UsageError that names the setting, or the nearest valid one.
  static JobSettings parse(const StringMap& settings);
  /// Each setting with its default, as text.
  static StringMap defaults();
};

/// A job as submitted: the body of `POST /api/v1/jobs`.
struct JobSpec {
  static constexpr size_t kMaxScriptBytes = 4 * kMiB;
  static constexpr size_t kMaxLabelBytes = 1024;
  static constexpr size_t kMaxPathBytes = 4096;

  std::string name;
  std::string sql;
  /// What relative paths in the SQL are relative to.
  std::string workingDirectory = "/";
  StringMap params;
  StringMap settings;
  std::optional<Duration> timeout;
  std::string idempotencyKey;
  /// Whether a job that has the key, and failed having published nothing, is run again. Only admission reads it.
  bool retriesFailed = false;
  /// Taken out of `sql` at admission. They are not part of the JSON, so a job from the journal has none.
  std::vector<S3Secret> secrets;
  /// Set for a connection's statement. It is not part of the JSON either.
  std::optional<ClientRequest> client;

  /// These throw a UsageError that names the field at fault.
  void validate() const;
  static JobSpec fromJson(std::string_view text);
  std::string toJson() const;
  /// Tells whether two submissions ask for the same work: the same SQL with the same parameters.
  std::string workDigest() const;
};

}  // namespace bobbin
