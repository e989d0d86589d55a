// The pieces that text reports are made of.
#pragma once

#include "commands/job.hpp"

namespace kiln {

/// With '?' for control characters, so that none from a spec or a log reaches the terminal, and for bytes that are not
/// UTF-8, which a file's name may have.
std::string printable(std::string text);

/// Adds rows under one label, up to as many as suit a screen.
void add_rows(std::string& text, std::string_view label, const std::vector<std::string>& rows);

std::string format_time(double microseconds);

/// "status: file:line: message".
std::string error_line(const Error& error);

/// "ROWS=160 THREADS=128".
std::string params_text(const RunResult& result);

/// `alignment` has '<' or '>' for each column. A row may stop short.
std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

}  // namespace kiln
