#pragma once

#include <string>
#include <vector>

#include "common/clock.h"

// What a PostgreSQL client's statement has besides its SQL, and what is reported of it. `capnp/planner.capnp` describes
// every field.
//
// Its rows are pages of whole DataRow messages. So tasks do the encoding, in parallel, and the coordinator only
// forwards it.
namespace bobbin {

/// Both is for a cursor, whose format is chosen at each FETCH: a value takes two cells, its text first.
enum class CellFormat : uint8_t { Text, Binary, Both };

/// As in a Bind message: no format means text, and a lone one stands for all.
inline CellFormat formatAt(const std::vector<CellFormat>& formats, size_t index) {
  return formats.empty() ? CellFormat::Text : formats.at(formats.size() == 1 ? 0 : index);
}

struct ClientValue {
  uint32_t type = 0;
  CellFormat format = CellFormat::Text;
  bool isNull = true;
  std::string bytes;
};

struct ClientSetting {
  std::string name;
  std::string value;
};

/// The table function that gives the rows of an upload.
constexpr const char* kUploadFunction = "bobbin_upload";

struct ClientColumn {
  static constexpr uint32_t kText = 25;

  std::string name;
  uint32_t type = kText;
  int32_t modifier = -1;
  int16_t size = -1;
};

struct ClientUpload {
  std::vector<ClientColumn> columns;
  CellFormat format = CellFormat::Text;
  std::string cells;
};

struct ClientRequest {
  enum class Purpose : uint8_t { Run, Describe, Parse };
  enum class Scope : uint8_t { Implicit, LastOfImplicit, Explicit };

  Purpose purpose = Purpose::Run;
  std::vector<ClientValue> arguments;
  std::vector<CellFormat> formats;
  std::vector<ClientSetting> settings;
  WallMicros transactionStart = 0;
  bool isReadOnly = false;
  ClientUpload upload;
  Scope scope = Scope::Implicit;
  std::string lakeChanges;
};

struct ClientReport {
  std::string changeVerb;
  uint64_t rowsChanged = 0;
  std::vector<ClientColumn> columns;
  std::vector<uint32_t> parameterTypes;
  std::string lakeChanges;
  bool writesLake = false;
};

}  // namespace bobbin
