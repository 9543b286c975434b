#pragma once

#include "common/bytes.h"
#include "coordinator/frontends/postgres/sql_error.h"
#include "protocol/job_spec.h"

// The bodies of the protocol's messages. One that is malformed throws a SqlError or an EndOfData.
namespace bobbin::postgres {

class MessageReader : public ByteReader {
 public:
  using ByteReader::ByteReader;

  /// Up to a NUL.
  std::string text();
  /// After its length, which is -1 for NULL.
  std::optional<std::string_view> cell();
  void requireEnd() const;
};

struct ParseMessage {
  std::string statement;
  std::string sql;
  std::vector<uint32_t> types;

  static ParseMessage from(std::string_view body);
};

struct BindMessage {
  std::string portal;
  std::string statement;
  std::vector<ClientValue> arguments;
  std::vector<CellFormat> formats;

  static BindMessage from(std::string_view body);
};

/// What a Describe or a Close is about.
struct Subject {
  bool isPortal = false;
  std::string name;

  static Subject from(std::string_view body);
};

struct ExecuteMessage {
  std::string portal;
  uint64_t mostRows = UINT64_MAX;

  static ExecuteMessage from(std::string_view body);
};

/// The body of a Query or a CopyFail.
std::string onlyTextOf(std::string_view body);
/// What follows the version in a StartupMessage.
StringMap startupParametersOf(std::string_view body);

/// With a NUL after it, and none within.
std::string terminated(std::string_view text);
std::string rowDescription(const std::vector<ClientColumn>& columns, const std::vector<CellFormat>& formats);
/// The error's position is in `sql`.
std::string errorFields(std::string_view severity, const SqlError& error, std::string_view sql = "");

}  // namespace bobbin::postgres
