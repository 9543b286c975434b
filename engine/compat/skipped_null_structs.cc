#include <array>

#include "column_reader.hpp"
#include "engine/compat/check/override.h"

namespace duckdb {

const bobbin::OverrideOf<void(ColumnReader*, data_ptr_t, data_ptr_t)> kApplyPendingSkips(
    "_ZN6duckdb12ColumnReader17ApplyPendingSkipsEPhS1_");

/// The library leaves the definition levels of skipped rows where a struct then looks for those of the rows it reads.
void ColumnReader::ApplyPendingSkips(data_ptr_t, data_ptr_t) {
  if (pending_skips == 0) return;
  std::array<data_t, STANDARD_VECTOR_SIZE> definitions{};
  std::array<data_t, STANDARD_VECTOR_SIZE> repetitions{};
  kApplyPendingSkips.original()(this, definitions.data(), repetitions.data());
}

}  // namespace duckdb
