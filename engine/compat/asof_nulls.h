#pragma once

#include "engine/duck.h"

namespace bobbin {

/// The library's ASOF join looks for NULL only in its first left key, and lets a NULL in any other match. This puts
/// first a key that is NULL when any of them is.
void guardAsOfNulls(Plan& op);

}  // namespace bobbin
