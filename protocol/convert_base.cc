#include "protocol/convert.h"

namespace bobbin::wire {
namespace {

kj::Array<capnp::word> aligned(std::string_view bytes) {
  auto words = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
  bytes.copy(words.asChars().begin(), words.asChars().size());
  return words;
}

}  // namespace

capnp::ReaderOptions unlimited() {
  capnp::ReaderOptions options;
  options.traversalLimitInWords = INT64_MAX;
  return options;
}

std::string toBytes(capnp::MessageBuilder& message) {
  const auto words = capnp::messageToFlatArray(message);
  return {words.asChars().begin(), words.asChars().size()};
}

FlatMessage::FlatMessage(std::string_view bytes) : words_(aligned(bytes)), reader_(words_, unlimited()) {}

void write(capnp::List<capnp::Text>::Builder out, const std::vector<std::string>& values) {
  for (size_t i = 0; i < values.size(); ++i) out.set(i, text(values[i]));
}

std::vector<std::string> read(capnp::List<capnp::Text>::Reader in) {
  std::vector<std::string> values;
  for (auto value : in) values.push_back(read(value));
  return values;
}

std::vector<uint64_t> read(capnp::List<uint64_t>::Reader in) {
  std::vector<uint64_t> values(in.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = in[i];
  return values;
}

void write(AttemptId::Builder out, const bobbin::AttemptId& value) {
  out.setJob(text(value.job));
  out.setBlock(value.block);
  out.setTask(value.task);
  out.setNumber(value.number);
}

bobbin::AttemptId read(AttemptId::Reader in) {
  return {read(in.getJob()), in.getBlock(), in.getTask(), in.getNumber()};
}

void write(IndexRange::Builder out, const bobbin::IndexRange& value) {
  out.setBegin(value.begin);
  out.setEnd(value.end);
}

bobbin::IndexRange read(IndexRange::Reader in) { return {in.getBegin(), in.getEnd()}; }

void write(Failure::Builder out, const bobbin::Failure& value) {
  out.setKind(static_cast<Failure::Kind>(value.kind));
  out.setMessage(text(value.message));
  if (value.producer) write(out.initProducer(), *value.producer);
}

bobbin::Failure read(Failure::Reader in) {
  bobbin::Failure failure{static_cast<ErrorKind>(in.getKind()), read(in.getMessage())};
  if (in.hasProducer()) failure.producer = read(in.getProducer());
  return failure;
}

void write(TaskStats::Builder out, const bobbin::TaskStats& value) {
  out.setRowsIn(value.rowsIn);
  out.setBytesFetched(value.bytesFetched);
  out.setRowsOut(value.rowsOut);
  out.setBytesOut(value.bytesOut);
  out.setSpillBytes(value.spillBytes);
  out.setPeakMemoryBytes(value.peakMemoryBytes);
  out.setCpuMicros(value.cpuMicros);
  out.setRowsBypassed(value.rowsBypassed);
}

bobbin::TaskStats read(TaskStats::Reader in) {
  return {in.getRowsIn(),     in.getBytesFetched(),    in.getRowsOut(),   in.getBytesOut(),
          in.getSpillBytes(), in.getPeakMemoryBytes(), in.getCpuMicros(), in.getRowsBypassed()};
}

void write(ClusterSettings::Builder out, const bobbin::ClusterSettings& value) {
  out.setNodeTimeoutMicros(value.nodeTimeout.count());
  out.setSpool(text(value.spool));
  write(out.initDeniedPaths(value.paths.denied.size()), value.paths.denied);
  write(out.initAllowedPaths(value.paths.allowed.size()), value.paths.allowed);
  out.setS3Endpoint(text(value.s3.endpoint));
  out.setS3Region(text(value.s3.region));
  out.setSecretDigest(text(value.paths.secretDigest));
}

bobbin::ClusterSettings read(ClusterSettings::Reader in) {
  return {Duration(in.getNodeTimeoutMicros()),
          read(in.getSpool()),
          {read(in.getDeniedPaths()), read(in.getAllowedPaths()), read(in.getSecretDigest())},
          {read(in.getS3Endpoint()), read(in.getS3Region())}};
}

void write(PlannerBoot::Builder out, const bobbin::PlannerBoot& value) {
  write(out.initCluster(), value.cluster);
  out.setMemory(value.memory);
}

bobbin::PlannerBoot read(PlannerBoot::Reader in) { return {read(in.getCluster()), in.getMemory()}; }

}  // namespace bobbin::wire
