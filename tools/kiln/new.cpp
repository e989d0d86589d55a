#include "commands.hpp"

namespace kiln {

int new_command(const DraftOrder& order, const Limits& limits, Compiler& compiler, const Console& console) {
  // A signature is all that is compiled for, and is of no use later.
  Cache none({});
  Builder builder(compiler, none);
  return console.report(write_draft(order, builder, limits));
}

}  // namespace kiln
