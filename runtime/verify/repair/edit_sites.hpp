#pragma once

#include "verify/repair/kernel_edits.hpp"

namespace kiln {

/// Each place where a kernel may have one of the usual mistakes, with what would be right there.
std::vector<EditSite> list_edit_sites(const KernelCode& code);

}  // namespace kiln
