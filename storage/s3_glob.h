#pragma once

#include "storage/s3_client.h"

namespace bobbin {

/// Every object that `pattern` can match, sorted by path, and perhaps some more. It lists only folders that the
/// pattern leads into. `**` stands for any number of them.
std::vector<ObjectInfo> listCandidates(S3Client& client, const std::string& pattern);

}  // namespace bobbin
