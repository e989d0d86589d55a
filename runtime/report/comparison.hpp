#pragma once

#include "commands/compare.hpp"

namespace kiln {

std::string to_text(const CompareResult& result);
std::string to_json(const CompareResult& result);

}  // namespace kiln
