// Instructions that set a register to a function of others, in each lane by itself.
#pragma once

#include "device/host/ptx/machine.hpp"

namespace kiln::ptx {

/// All that the decoder needs to know of such a function. Its first slot is the result, and the rest are its arguments.
struct Lanewise {
  struct Argument {
    uint32_t bytes = 0;
    bool is_float = false;
  };

  Handlers run;
  uint32_t result_bytes = 0;
  bool is_result_signed = false;
  std::array<Argument, 4> arguments;
  uint32_t argument_count = 0;
};

template <class Function, class Call, class Indices>
struct LanewiseHandlers;

template <class Function, class Result, class... Arguments, size_t... I>
struct LanewiseHandlers<Function, Result(Arguments...), std::index_sequence<I...>> {
  using Rows = std::array<const void*, sizeof...(I)>;

  KILN_INLINED static Word<Result> result_in(size_t lane, const Function& function, const Rows& rows) {
    return to_word<Result>(function(from_word<Arguments>(static_cast<const Word<Arguments>*>(rows[I])[lane])...));
  }

  KILN_VECTORISED static void one_by_one(Warp& warp, const Instruction& instruction, Lanes lanes) {
    Word<Result>* const result = warp.row<Result>(instruction.slots[0]).data();
    const Rows rows{warp.row<Arguments>(instruction.slots[I + 1]).data()...};
    for (const uint32_t lane : each(lanes)) result[lane] = result_in(lane, instruction.captured<Function>(), rows);
    if constexpr (std::is_empty_v<Function>) warp.go_on(instruction, lanes, LaneCount::few);
  }

  /// The function is computed for idle lanes too, and so must take any values. With `all` it is also stored there.
  template <LaneCount Count>
  KILN_VECTORISED KILN_FLATTENED static void together(Warp& warp, const Instruction& instruction, Lanes lanes) {
    Word<Result>* const result = warp.row<Result>(instruction.slots[0]).data();
    const Rows rows{warp.row<Arguments>(instruction.slots[I + 1]).data()...};
    KILN_INDEPENDENT_ITERATIONS
    for (size_t lane = 0; lane < warp_size; ++lane) {
      const Word<Result> value = result_in(lane, Function{}, rows);
      if constexpr (Count == LaneCount::all) {
        result[lane] = value;
      } else {
        result[lane] ^= (result[lane] ^ value) & lane_mask<Word<Result>>(lanes, lane);
      }
    }
    warp.go_on(instruction, lanes, Count == LaneCount::all && lanes == all_lanes ? LaneCount::all : LaneCount::many);
  }
};

/// A lambda that captures is for a rare instruction, and is not vectorised.
template <class Function, class Result, class... Arguments>
constexpr Lanewise describe_lanewise(Result (Function::*)(Arguments...) const) {
  using Loops = LanewiseHandlers<Function, Result(Arguments...), std::index_sequence_for<Arguments...>>;
  Lanewise described{.result_bytes = sizeof(Result),
                     .is_result_signed = std::is_signed_v<Result>,
                     .arguments = {Lanewise::Argument{sizeof(Arguments), std::is_floating_point_v<Arguments>}...},
                     .argument_count = sizeof...(Arguments)};
  if constexpr (std::is_empty_v<Function>) {
    described.run = {Loops::one_by_one, Loops::template together<LaneCount::many>,
                     Loops::template together<LaneCount::all>};
  } else {
    described.run = Loops::one_by_one;
  }
  return described;
}

/// For a lambda, whose types say how the operands are read.
template <class Function>
inline constexpr Lanewise lanewise = describe_lanewise(&Function::operator());

}  // namespace kiln::ptx
