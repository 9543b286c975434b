#pragma once

#include "coordinator/frontends/rest/route.h"

namespace bobbin {

/// Every route but the web page's.
const std::vector<Route>& allRoutes();

/// The REST API, the metrics and the web page. `api` must outlive the server.
http::ServerOptions restApi(const ApiContext& api);

}  // namespace bobbin
