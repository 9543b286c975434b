#include "tables/directory/publish.h"

#include "common/log.h"
#include "tables/directory/local_commit.h"
#include "tables/directory/s3_commit.h"

namespace bobbin {

Publication publish(Storages& storages, const CommitSpec& commit) {
  try {
    if (isS3Path(commit.target)) return publishOnS3(storages.s3Client(commit.target), commit);
    FileCalls files;
    return publishLocally(files, commit);
  } catch (const std::exception& error) {
    return {Publication::Outcome::Interrupted, toFailure(error, ErrorKind::Disk)};
  }
}

void discardStaging(Storages& storages, const std::string& staging) {
  try {
    isS3Path(staging) ? discardS3Staging(storages.s3Client(staging), staging) : discardLocalStaging(staging);
  } catch (const std::exception& error) {
    log::warn("a staging directory stays behind", {{"path", staging}, {"error", error.what()}});
  }
}

}  // namespace bobbin
