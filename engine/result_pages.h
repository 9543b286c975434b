#pragma once

#include "engine/duck.h"
#include "protocol/result_format.h"

namespace bobbin {

/// Renders rows as the pages of `protocol/result_format.h`, under the context's settings. For one thread.
class ResultPages {
 public:
  /// `takePage` is never given an empty page.
  ResultPages(ClientContext& context, const vector<LogicalType>& types, std::function<void(std::string_view)> takePage);

  void add(DataChunk& chunk);
  /// Hands over the rows that have not filled a page.
  void flush();

 private:
  ClientContext& context_;
  const std::function<void(std::string_view)> takePage_;
  std::vector<CellKind> kinds_;
  DataChunk texts_;
  string page_;
};

}  // namespace bobbin
