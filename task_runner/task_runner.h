#pragma once

namespace bobbin {

/// The body of `bobbin task-runner`: opens DuckDB, and then forks a TaskRunner for each container of the agent.
void serveTaskRunners();

}  // namespace bobbin
