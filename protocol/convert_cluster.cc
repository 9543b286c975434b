#include "protocol/convert.h"

namespace bobbin::wire {

void write(NodeInfo::Builder out, const bobbin::NodeInfo& value) {
  out.setName(text(value.name));
  out.setVersion(text(value.version));
  out.setCores(value.capacity.cores);
  out.setMemory(value.capacity.memory);
  out.setRpcAddress(text(value.rpcAddress));
  out.setHttpAddress(text(value.httpAddress));
  out.setStorageId(text(value.storageId));
  out.setMemoryEnforcement(text(value.memoryEnforcement));
}

bobbin::NodeInfo read(NodeInfo::Reader in) {
  return {read(in.getName()),        read(in.getVersion()),   {in.getCores(), in.getMemory()}, read(in.getRpcAddress()),
          read(in.getHttpAddress()), read(in.getStorageId()), read(in.getMemoryEnforcement())};
}

void write(NodeReport::Builder out, const bobbin::NodeReport& value) {
  write(out.initContainers(value.containers.size()), value.containers);
  write(out.initJobs(value.jobs.size()), value.jobs);
  out.setProblem(text(value.problem));
  out.setStopping(value.stopping);
}

bobbin::NodeReport read(NodeReport::Reader in) {
  return {read(in.getContainers()), read(in.getJobs()), read(in.getProblem()), in.getStopping()};
}

void write(NodeOrders::Builder out, const bobbin::NodeOrders& value) {
  write(out.initStopContainers(value.stopContainers.size()), value.stopContainers);
  write(out.initReleaseJobs(value.releaseJobs.size()), value.releaseJobs);
  out.setDrained(value.drained);
}

bobbin::NodeOrders read(NodeOrders::Reader in) {
  return {read(in.getStopContainers()), read(in.getReleaseJobs()), in.getDrained()};
}

void write(ContainerLaunch::Builder out, const bobbin::ContainerLaunch& value) {
  out.setId(text(value.id));
  out.setJob(text(value.job));
  out.setCores(value.resources.cores);
  out.setMemory(value.resources.memory);
  out.setWorkingDirectory(text(value.workingDirectory));
}

bobbin::ContainerLaunch read(ContainerLaunch::Reader in) {
  return {read(in.getId()), read(in.getJob()), {in.getCores(), in.getMemory()}, read(in.getWorkingDirectory())};
}

void write(ContainerExit::Builder out, const bobbin::ContainerExit& value) {
  out.setId(text(value.id));
  out.setCause(static_cast<ContainerExit::Cause>(value.cause));
  out.setDescription(text(value.description));
  out.setPeakMemoryBytes(value.peakMemoryBytes);
  out.setLogTail(text(value.logTail));
}

bobbin::ContainerExit read(ContainerExit::Reader in) {
  return {read(in.getId()), static_cast<ExitCause>(in.getCause()), read(in.getDescription()), in.getPeakMemoryBytes(),
          read(in.getLogTail())};
}

void write(RunnerBoot::Builder out, const bobbin::RunnerBoot& value) {
  write(out.initLaunch(), value.launch);
  out.setToken(text(value.token));
  out.setCoordinator(text(value.coordinator));
  out.setTlsCa(text(value.tlsCa));
  out.setShuffleDirectory(text(value.shuffleDirectory));
  out.setSpillDirectory(text(value.spillDirectory));
  out.setCgroupProcsFile(text(value.cgroupProcsFile));
  write(out.initCluster(), value.cluster);
}

bobbin::RunnerBoot read(RunnerBoot::Reader in) {
  return {read(in.getLaunch()),           read(in.getToken()),
          read(in.getCoordinator()),      read(in.getTlsCa()),
          read(in.getShuffleDirectory()), read(in.getSpillDirectory()),
          read(in.getCgroupProcsFile()),  read(in.getCluster())};
}

}  // namespace bobbin::wire
