#pragma once

#include <cstddef>
#include <functional>

namespace bobbin {

/// Calls `work` with each index below `count`, on up to `threads` threads. After an error no further index is begun,
/// and that of the lowest index is thrown, as a loop would.
void inParallel(size_t count, size_t threads, const std::function<void(size_t)>& work);

}  // namespace bobbin
