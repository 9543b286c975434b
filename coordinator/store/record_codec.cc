#include "coordinator/store/record_codec.h"

#include "capnp/journal.capnp.h"
#include "protocol/convert.h"

namespace bobbin {

using wire::read;
using wire::text;
using wire::write;

std::string encodeRecord(const JournalRecord& record) {
  capnp::MallocMessageBuilder message;
  auto out = message.initRoot<wire::JournalRecord>();
  std::visit(Overloaded{[&](const StatementBegun& begun) {
                          auto group = out.initStatementBegun();
                          write(group.initContext(), begun.context);
                          group.setSql(text(begun.sql));
                        },
                        [&](const BlockSpec& block) { write(out.initBlockAdded(), block); },
                        [&](const BlocksDropped& dropped) { out.setBlocksDropped(dropped.first); },
                        [&](const SinkChosen& chosen) {
                          auto group = out.initSinkChosen();
                          write(group.initAttempt(), chosen.sink.attempt);
                          group.setNode(text(chosen.sink.node));
                          group.setStorageId(text(chosen.sink.storageId));
                          group.setFingerprint(chosen.sink.fingerprint);
                          write(group.initStats(), chosen.sink.stats);
                          group.setAttempts(chosen.attempts);
                          group.setPartitionBytes(wire::numbers(chosen.partitionBytes));
                        },
                        [&](const SinkInvalidated& sink) { write(out.initSinkInvalidated(), sink.attempt); },
                        [&](const BlockOutput& output) { write(out.initBlockMeasured(), output); },
                        [&](const StagingDirectory& staging) { out.setStaging(text(staging.path)); },
                        [&](const StatementOutcome& outcome) { write(out.initStatementDecided(), outcome); },
                        [&](const CommitPublished&) { out.setCommitPublished(); },
                        [&](const JobEnding& ending) {
                          auto group = out.initEnding();
                          group.setFailed(ending.failure.has_value());
                          if (ending.failure) write(group.initFailure(), *ending.failure);
                        }},
             record);
  return wire::toBytes(message);
}

JournalRecord decodeRecord(std::string_view bytes) {
  using Record = wire::JournalRecord;
  wire::FlatMessage message(bytes);
  const auto in = message.root<Record>();
  switch (in.which()) {
    case Record::STATEMENT_BEGUN:
      return StatementBegun{read(in.getStatementBegun().getContext()), read(in.getStatementBegun().getSql())};
    case Record::BLOCK_ADDED:
      return read(in.getBlockAdded());
    case Record::BLOCKS_DROPPED:
      return BlocksDropped{in.getBlocksDropped()};
    case Record::SINK_CHOSEN: {
      const auto sink = in.getSinkChosen();
      return SinkChosen{{read(sink.getAttempt()), read(sink.getNode()), read(sink.getStorageId()),
                         sink.getFingerprint(), read(sink.getStats())},
                        sink.getAttempts(),
                        read(sink.getPartitionBytes())};
    }
    case Record::SINK_INVALIDATED:
      return SinkInvalidated{read(in.getSinkInvalidated())};
    case Record::BLOCK_MEASURED:
      return read(in.getBlockMeasured());
    case Record::STAGING:
      return StagingDirectory{read(in.getStaging())};
    case Record::STATEMENT_DECIDED:
      return read(in.getStatementDecided());
    case Record::COMMIT_PUBLISHED:
      return CommitPublished{};
    case Record::ENDING:
      return in.getEnding().getFailed() ? JobEnding{read(in.getEnding().getFailure())} : JobEnding{};
  }
  throw std::runtime_error("the journal holds a record of an unknown kind");
}

}  // namespace bobbin
