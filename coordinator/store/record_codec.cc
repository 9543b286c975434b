#include "coordinator/store/record_codec.h"

#include "capnp/journal.capnp.h"
#include "protocol/reflection.h"

namespace bobbin {

std::string encodeRecord(const JournalRecord& record) {
  capnp::MallocMessageBuilder message;
  wire::writeStruct(message.initRoot<wire::JournalRecord>(), record);
  return wire::toBytes(message);
}

JournalRecord decodeRecord(std::string_view bytes) {
  wire::FlatMessage message(bytes);
  return wire::readStruct<JournalRecord>(message.root<wire::JournalRecord>());
}

JournalRecord decodeFormat1Record(std::string_view bytes) {
  JournalRecord record = decodeRecord(bytes);
  if (auto* chosen = std::get_if<SinkChosen>(&record)) {
    wire::FlatMessage message(bytes);
    const auto stored = message.root<wire::JournalRecord>().getSinkChosen();
    chosen->sizes = SizeSummary::of(wire::read(stored.getFormat1PartitionBytes()));
  }
  return record;
}

}  // namespace bobbin
