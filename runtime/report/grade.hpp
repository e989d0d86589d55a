// The grades of a folder, in each form.
#pragma once

#include "commands/grade.hpp"

namespace kiln {

std::string to_text(const GradeResult& result);
std::string to_json(const GradeResult& result);
std::string to_csv(const GradeResult& result);
std::string to_html(const GradeResult& result);

}  // namespace kiln
