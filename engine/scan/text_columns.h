#pragma once

#include <optional>
#include <string>
#include <vector>

namespace bobbin {

/// Something in a CSV or JSON file that keeps it from being read as its author meant.
struct Untidiness {
  /// What it is, and the reader option that mends it.
  std::string text;
  /// Set if it makes text of that column's numbers or dates, which can change an answer without failing.
  std::string column;
  /// Set if it can change an answer without failing, whichever columns are read.
  bool changesRows = false;
};

struct SampledCell {
  std::string text;
  size_t line = 0;
};

/// Says why a column that people would take for numbers or dates is read as text. Nothing for ordinary text.
std::optional<Untidiness> diagnoseColumn(const std::string& name, const std::vector<SampledCell>& cells, bool isCsv);

}  // namespace bobbin
