#pragma once

#include "engine/duck.h"

// The settings of DuckDB that change what a statement means, as opposed to how fast it runs or how it is shown.
namespace bobbin {

/// Whether it is one of them, by any of its names. A script's `SET` of it must take effect.
bool changesMeaning(const string& setting);

/// Those that travel with each plan, since a runner binds the plan's functions and scans anew.
const vector<string>& settingsForRunners();

}  // namespace bobbin
