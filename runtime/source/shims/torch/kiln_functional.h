// The namespaces of PyTorch's front end, whose functions are other spellings of the operations.
#pragma once

namespace torch::linalg {

inline Tensor cholesky(const Tensor& a) { return linalg_cholesky(a); }
inline Tensor solve_triangular(KILN_PARAMETERS) { return linalg_solve_triangular(KILN_ARGUMENTS); }

}  // namespace torch::linalg

namespace torch::fft {

#define KILN_TRANSFORMS(ending)                                                            \
  inline Tensor fft##ending(KILN_PARAMETERS) { return fft_fft##ending(KILN_ARGUMENTS); }   \
  inline Tensor ifft##ending(KILN_PARAMETERS) { return fft_ifft##ending(KILN_ARGUMENTS); } \
  inline Tensor rfft##ending(KILN_PARAMETERS) { return fft_rfft##ending(KILN_ARGUMENTS); } \
  inline Tensor irfft##ending(KILN_PARAMETERS) { return fft_irfft##ending(KILN_ARGUMENTS); }
KILN_TRANSFORMS()
KILN_TRANSFORMS(2)
KILN_TRANSFORMS(n)

}  // namespace torch::fft

namespace torch {

constexpr const char *kConstant = "constant", *kReflect = "reflect", *kReplicate = "replicate", *kCircular = "circular";
constexpr const char *kSame = "same", *kValid = "valid";

}  // namespace torch

namespace torch::nn::functional {

using kiln_launcher::Arg;

/// Stands for the options of every function. One that is unset has the operation's default.
struct FuncOptions {
  FuncOptions() = default;
  template <class T>
  FuncOptions(const T& first) : first_(first) {}
  FuncOptions(std::initializer_list<Arg> first) : first_(first) {}

  Arg first_;
#define KILN_OPTION(name) \
  Arg name##_;            \
  FuncOptions& name(const Arg& value) { return name##_ = value, *this; }
  KILN_OPTION(weight)
  KILN_OPTION(bias)
  KILN_OPTION(stride)
  KILN_OPTION(padding)
  KILN_OPTION(output_padding)
  KILN_OPTION(dilation)
  KILN_OPTION(groups)
  KILN_OPTION(ceil_mode)
  KILN_OPTION(count_include_pad)
  KILN_OPTION(mode)
  KILN_OPTION(value)
  KILN_OPTION(eps)
  KILN_OPTION(p)
  KILN_OPTION(dim)
  KILN_OPTION(approximate)
  KILN_OPTION(negative_slope)
};

#define KILN_FUNCTIONAL(name, Options, ...) \
  using Options = FuncOptions;              \
  inline Tensor name(const Tensor& x, const Options& o = {}) { return at::name(x, __VA_ARGS__); }
#define KILN_WITH_WEIGHT(name, Options, ...)                                         \
  using Options = FuncOptions;                                                       \
  inline Tensor name(const Tensor& x, const Tensor& weight, const Options& o = {}) { \
    return at::name(x, weight, o.bias_, o.stride_, o.padding_, __VA_ARGS__);         \
  }
#define KILN_OF_RANK(n)                                                                                             \
  KILN_WITH_WEIGHT(conv##n##d, Conv##n##dFuncOptions, o.dilation_, o.groups_)                                       \
  KILN_WITH_WEIGHT(conv_transpose##n##d, ConvTranspose##n##dFuncOptions, o.output_padding_, o.groups_, o.dilation_) \
  KILN_FUNCTIONAL(max_pool##n##d, MaxPool##n##dFuncOptions, o.first_, o.stride_, o.padding_, o.dilation_,           \
                  o.ceil_mode_)                                                                                     \
  KILN_FUNCTIONAL(avg_pool##n##d, AvgPool##n##dFuncOptions, o.first_, o.stride_, o.padding_, o.ceil_mode_,          \
                  o.count_include_pad_)                                                                             \
  KILN_FUNCTIONAL(adaptive_avg_pool##n##d, AdaptiveAvgPool##n##dFuncOptions, o.first_)
KILN_OF_RANK(1)
KILN_OF_RANK(2)
KILN_OF_RANK(3)
KILN_FUNCTIONAL(pad, PadFuncOptions, o.first_, o.mode_, o.value_)
KILN_FUNCTIONAL(softmax, SoftmaxFuncOptions, o.first_)
KILN_FUNCTIONAL(log_softmax, LogSoftmaxFuncOptions, o.first_)
KILN_FUNCTIONAL(layer_norm, LayerNormFuncOptions, o.first_, o.weight_, o.bias_, o.eps_)
KILN_FUNCTIONAL(group_norm, GroupNormFuncOptions, o.first_, o.weight_, o.bias_, o.eps_)
KILN_FUNCTIONAL(gelu, GELUFuncOptions, o.approximate_)
KILN_FUNCTIONAL(leaky_relu, LeakyReLUFuncOptions, o.negative_slope_)
using at::linear, at::mish, at::one_hot, at::relu, at::silu, at::softplus;

using NormalizeFuncOptions = FuncOptions;
inline Tensor normalize(const Tensor& x, const FuncOptions& o = {}) {
  const auto given = [](const Arg& option, const Arg& usual) {
    return option.kind == kiln_launcher::Kind::none ? usual : option;
  };
  return x / x.norm(o.p_, given(o.dim_, 1), true).clamp_min(given(o.eps_, 1e-12));
}

}  // namespace torch::nn::functional
