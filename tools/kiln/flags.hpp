// Flags that several commands share, and those of the commands that stay.
#pragma once

#include <CLI/CLI.hpp>

#include "command_line.hpp"

namespace kiln {

CLI::Validator positive();
void add_limits(CLI::App& command, Limits& limits);

void add_server(CLI::App& command, Invocation& invocation);
void add_queue(CLI::App& command, Invocation& invocation);

void add_serve(CLI::App& command, Invocation& invocation);
void add_mcp(CLI::App& command, Invocation& invocation);
void add_worker(CLI::App& command, Invocation& invocation);

}  // namespace kiln
