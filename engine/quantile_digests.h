#pragma once

#include <string>
#include <string_view>

// The state of `approx_quantile` points to a t-digest, so it travels as that digest's centroids.
namespace bobbin {

std::string centroidsOf(void* state);
void addCentroids(void* state, std::string_view centroids);

}  // namespace bobbin
