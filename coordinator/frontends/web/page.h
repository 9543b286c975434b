#pragma once

#include "common/http/message.h"

namespace bobbin {

/// The web page, whole in one response. It holds no data: its script asks for the secret and sends it to the REST
/// API as a bearer token. With no cookie in play, a request made by another site carries no authority.
http::Response webPage(bool authorized);

}  // namespace bobbin
