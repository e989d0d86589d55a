// Results for people. Control characters from specs and logs never reach the terminal.
#pragma once

#include "commands/bundle.hpp"
#include "commands/cache.hpp"
#include "commands/doctor.hpp"
#include "commands/new.hpp"

namespace kiln {

/// What was done and found; empty if the request failed before anything was.
std::string to_text(const Result& result);
std::string to_text(const Series& series);
std::string to_text(const BundleReport& report);
std::string to_text(const CacheReport& report);
std::string to_text(const Checkup& checkup);
std::string to_text(const Draft& draft);
std::string to_text(const Error& error);
std::string to_text(const std::vector<Spec>& specs);
std::string to_text(const DeviceList& list);

}  // namespace kiln
