#pragma once

#include <kj/async.h>

#include "common/background.h"
#include "common/http/tls.h"
#include "protocol/cluster.h"

namespace bobbin {

/// The node's part of `bobbin cluster check`. For the loop's thread.
class Prober {
 public:
  /// An empty text means no problem.
  struct Findings {
    std::vector<std::string> addressProblems;
    std::string pathProblem;
  };

  Prober(std::shared_ptr<http::TlsContext> tls, const S3Settings& s3) : tls_(std::move(tls)), s3_(s3) {}

  /// Tries the fetch addresses, and the path if it is not empty, on other threads.
  kj::Promise<Findings> probe(std::vector<std::string> addresses, std::string path);

 private:
  const std::shared_ptr<http::TlsContext> tls_;
  const S3Settings& s3_;
  ThreadPool pool_{2};
};

}  // namespace bobbin
