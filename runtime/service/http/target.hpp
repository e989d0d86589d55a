#pragma once

#include "service/http/stream.hpp"

namespace kiln {

/// Leaves a path as the request's target, and at most one host as its Host. A target that is a whole URL gives both, as
/// RFC 9112 asks in section 3.2. Throws a `HttpError`.
void resolve_target(HttpRequest& request, bool has_tls);

}  // namespace kiln
