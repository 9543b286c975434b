#pragma once

#include <string>

#include "common/frame.h"

// Compresses what crosses hosts or goes to a spool. Pages are opaque here, but mostly arrays of integers at multiples
// of 8 bytes, which bit-packing shrinks further than zstd does, at ten times its speed. The rest goes through zstd.
// Equal input gives equal output.
namespace bobbin {

std::string compressBlock(std::string_view bytes);
/// These throw CorruptData for what `compressBlock` cannot have made. Only a checksum notices a changed value.
Page decompressBlock(std::string_view block);
uint32_t decompressedSize(std::string_view block);

}  // namespace bobbin
