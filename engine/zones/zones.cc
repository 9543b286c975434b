#include "engine/zones/zones.h"

#include "common/invariant.h"
#include "engine/zones/zone_data.h"

// libduckdb exports its ICU's functions under ICU's own names. A status above 0 is an error.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void udata_setCommonData(const void* package, int* status);

namespace bobbin {

void useCurrentZones() {
  int status = 0;
  udata_setCommonData(kZonePackage, &status);
  invariant(status <= 0, "ICU takes the zone data");
}

std::string_view zoneDataVersion() { return kZoneDataVersion; }

}  // namespace bobbin
