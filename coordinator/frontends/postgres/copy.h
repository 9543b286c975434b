#pragma once

#include "coordinator/frontends/postgres/statement_runner.h"

namespace bobbin::postgres {

/// Runs a COPY ... TO STDOUT or FROM STDIN, with all of its messages but the last. Returns the number of its rows.
uint64_t runCopy(const CopyCommand& copy, std::vector<ClientValue> arguments, Channel& channel,
                 StatementRunner& runner);

}  // namespace bobbin::postgres
