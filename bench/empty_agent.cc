// Usage: empty_agent agent --config FILE
//
// The real agent, with containers that report each task done without running it. What is left is the cost of
// scheduling: the coordinator, its journal and the RPC.

#include <csignal>

#include "common/log.h"
#include "common/process/fork_server.h"
#include "common/rpc/transport.h"
#include "container_launcher/agent.h"
#include "exchange/exchange.h"
#include "protocol/wire.h"

namespace bobbin {
namespace {

kj::Promise<void> skipTasks(wire::TaskListener::Client& listener, uint64_t tasksEnded, int64_t blockHeld) {
  auto request = listener.getTaskRequest();
  request.setTasksEnded(tasksEnded);
  request.setBlockHeld(blockHeld);
  return request.send().then([&listener, tasksEnded](auto reply) -> kj::Promise<void> {
    if (!reply.hasTask()) return kj::READY_NOW;
    const auto task = reply.getTask();
    auto done = listener.doneRequest();
    done.setAttempt(task.getAttempt());
    done.initOutput().initPartitionBytes(task.getPartitionCount());
    done.getOutput().setFingerprint(SinkOutput::kEmpty);
    done.send().detach(
        [](kj::Exception&& error) { log::warn("cannot report a task", {{"reason", rpc::reasonOf(error)}}); });
    return skipTasks(listener, tasksEnded + 1, task.getAttempt().getBlock());
  });
}

int runContainer(const std::string& request, Fd) {
  const RunnerBoot boot = wire::decode<wire::RunnerBoot>(request);
  rpc::EventLoop loop;
  rpc::Transport transport(loop, {});
  kj::Own<rpc::Peer> peer = transport.connect(Endpoint::parse(boot.coordinator)).wait(loop.io().waitScope);
  auto attach = peer->bootstrap().castAs<wire::CoordinatorGate>().attachRunnerRequest();
  attach.setToken(wire::text(boot.token));
  attach.setJob(wire::text(boot.launch.job));
  attach.setContainer(wire::text(boot.launch.id));
  wire::TaskListener::Client listener = attach.send().getListener();
  skipTasks(listener, 0, -1).wait(loop.io().waitScope);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace bobbin

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  const std::string_view last = argv[argc - 1];
  if (last == bobbin::kRunnerTemplateCommand) {
    bobbin::serveForks(bobbin::runContainer);
  } else {
    bobbin::runAgent(bobbin::AgentConfig::load(last));
  }
}
