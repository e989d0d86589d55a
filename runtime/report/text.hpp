// Results for people. Control characters from specs and logs never reach the terminal.
#pragma once

#include "commands/bundle.hpp"
#include "commands/cache.hpp"
#include "commands/doctor.hpp"
#include "commands/job.hpp"
#include "commands/new.hpp"

namespace kiln {

/// What was done and found; empty if the request failed before anything was.
std::string to_text(const RunResult& result);
std::string to_text(const ProfileResult& result);
std::string to_text(const CheckResult& result);
std::string to_text(const SubmitResult& result);
std::string to_text(const BenchResult& result);
std::string to_text(const TuneResult& result);
std::string to_text(const BundleResult& report);
std::string to_text(const CacheResult& report);
std::string to_text(const DoctorResult& result);
std::string to_text(const NewResult& draft);
std::string to_text(const Error& error);
std::string to_text(const std::vector<Spec>& specs);
std::string to_text(const DeviceList& list);

}  // namespace kiln
