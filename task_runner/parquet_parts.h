#pragma once

#include "task_runner/row_writer.h"

// Encoding is most of the cost of writing Parquet, so for one large file many tasks each encode a part, a whole file in
// itself, and send its bytes through an exchange. The last task only copies their row groups and joins their footers.
namespace bobbin {

/// Sends a file as rows of `OutputSpec::partTypes`.
std::shared_ptr<ObjectWriter> makePartWriter(Output output);

/// Stages one file from the parts' rows, which must come in order.
std::unique_ptr<RowWriter> makePartJoiner(Output output);

}  // namespace bobbin
