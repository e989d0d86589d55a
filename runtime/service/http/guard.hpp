#pragma once

#include "service/http/stream.hpp"

namespace kiln {

/// Throws a `HttpError` unless the request has the token. With no token, it must name this machine as its Host, which a
/// page whose name has been pointed here does not. Either way, it may not come from another site's page.
void guard_request(const HttpRequest& request, const std::string& token);

}  // namespace kiln
