// The sections that the text of a result and that of a series share.
#pragma once

#include "commands/job.hpp"

namespace kiln {

/// "f32 B=8 N=512 noise=0.01".
std::string values_text(const RunResult& result);

/// All that is known of a run, short of its profile.
void add_result(std::string& text, const RunResult& result);
void add_score(std::string& text, const RunResult& result);
void add_submission(std::string& text, const Submission& submission);
void add_diagnoses(std::string& text, const RunResult& result);
void add_profile(std::string& text, const ProfileResult& result);
void add_check(std::string& text, const Check& check);

}  // namespace kiln
