#pragma once

#include "engine/postgres/types.h"

namespace bobbin::postgres {

/// Appends a row's value, after its length.
using CellEncoder = std::function<void(idx_t row, string& out)>;

/// A chunk's rows as DataRow messages. The chunk must outlive it.
class DataRows {
 public:
  DataRows(ClientContext& context, DataChunk& chunk, const vector<CellFormat>& formats);

  void append(idx_t row, string& out) const;

 private:
  std::vector<CellEncoder> cells_;
};

}  // namespace bobbin::postgres
