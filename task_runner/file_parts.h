#pragma once

#include "task_runner/row_writer.h"

// Encoding is most of the cost of writing, so for one large file many tasks each encode a part, and send its bytes
// through an exchange. The last task only copies them. A part of Parquet is a whole file, so their footers are joined
// too.
namespace bobbin {

/// Sends the file that `write` makes as rows of `OutputSpec::partTypes`. `write` returns how many rows it holds.
void sendPart(const Output& output, const std::function<int64_t(std::shared_ptr<ObjectWriter>)>& write);

/// Stages one file from the parts' rows, which must come in order.
std::unique_ptr<RowWriter> makePartJoiner(Output output);

}  // namespace bobbin
