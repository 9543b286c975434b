#pragma once

#include "coordinator/frontends/rest/route.h"

namespace bobbin {

/// Every route but the web page's.
const std::vector<Route>& allRoutes();

/// The REST API, the metrics and the web page. `service` must outlive the server.
http::ServerOptions restApi(Service& service, const TlsFiles& tls);

}  // namespace bobbin
