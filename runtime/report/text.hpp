// Results for people. Control characters from specs and logs never reach the terminal.
#pragma once

#include "evaluate/bundling.hpp"
#include "evaluate/cache_care.hpp"
#include "evaluate/doctor.hpp"
#include "evaluate/draft.hpp"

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
