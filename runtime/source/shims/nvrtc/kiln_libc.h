// What device code can use of <cstddef>, <cstdio>, <cstdlib> and <cstring>.
#pragma once

namespace std {
using ::abs, ::labs, ::llabs, ::malloc, ::free, ::memcpy, ::memset, ::printf;
using ::size_t, ::ptrdiff_t;
using nullptr_t = decltype(nullptr);
}  // namespace std
