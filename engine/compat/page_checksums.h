#pragma once

namespace bobbin {

/// A `ParquetReader` that derives from this, and has it on, fails on a page that does not match its checksum.
struct PageChecking {
  bool checksPages = true;
};

}  // namespace bobbin
