#pragma once

#include "task_runner/row_writer.h"

namespace bobbin {

/// Makes the plan add a hash of each of its rows to the run's `rowHashSum`. The sum depends neither on the order of the
/// rows nor on the last bits of their floats, so two attempts whose threads merely took turns differently agree on it.
///
/// What a partial step writes does depend on those turns. There the sum covers what must not vary, and the digest of
/// the final step's block covers the rest.
void installRowsDigest(Plan& plan, Output output);

}  // namespace bobbin
