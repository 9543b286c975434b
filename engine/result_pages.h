#pragma once

#include "engine/duck.h"
#include "protocol/client.h"
#include "protocol/result_format.h"

namespace bobbin {

/// Renders rows as pages, under the context's settings. For one thread.
class ResultPages {
 public:
  /// With `clientFormats`, one for each column, the pages are those of `protocol/client.h`, and else those of
  /// `protocol/result_format.h`. `takePage` is never given an empty page.
  ResultPages(ClientContext& context, const vector<LogicalType>& types, vector<CellFormat> clientFormats,
              std::function<void(std::string_view)> takePage);

  void add(DataChunk& chunk);
  /// Hands over the rows that have not filled a page.
  void flush();

 private:
  void addAsText(DataChunk& chunk);
  void endRow();

  ClientContext& context_;
  const vector<CellFormat> clientFormats_;
  const std::function<void(std::string_view)> takePage_;
  std::vector<CellKind> kinds_;
  DataChunk texts_;
  string page_;
};

}  // namespace bobbin
