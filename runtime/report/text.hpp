// Results for people. Control characters from specs and logs never reach the terminal.
#pragma once

#include "evaluate/result.hpp"

namespace kiln {

/// What was done and found; empty if the request failed before anything was.
std::string to_text(const Result& result);
std::string to_text(const Series& series);
std::string to_text(const Error& error);
std::string to_text(const std::vector<Spec>& specs);
std::string to_text(const DeviceList& list);

}  // namespace kiln
