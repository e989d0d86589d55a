#include "device/host/native/traps.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>

namespace kiln {
namespace {

constexpr std::array<int, 6> trapped{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, tick_signal};
constexpr int64_t signal_stack_bytes = 128 << 10;

// A signal handler takes no argument of ours, so this is the one way to its thread's runner.
thread_local BlockRunner* thread_runner = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

using Actions = std::array<struct sigaction, trapped.size()>;

const Actions& install_once();

Address program_counter(const ucontext_t& context) {
#if defined(__x86_64__)
  return context.uc_mcontext.gregs[REG_RIP];
#else
  return context.uc_mcontext.pc;
#endif
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (thread_runner != nullptr) {
    thread_runner->interrupt(signal, reinterpret_cast<Address>(info->si_addr),
                             program_counter(*static_cast<ucontext_t*>(context)));
    if (signal == tick_signal) return;
  }
  const struct sigaction& previous = install_once()[std::ranges::find(trapped, signal) - trapped.begin()];
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else if (previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN) {
    previous.sa_handler(signal);
  } else if (signal != tick_signal) {
    sigaction(signal, &previous, nullptr);
    raise(signal);
  }
}

/// Installs the handler for the life of the process, and gives the handlers that it replaced.
const Actions& install_once() {
  static const Actions previous = [] {
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    Actions replaced{};
    for (size_t i = 0; i < trapped.size(); ++i) {
      // The handler may switch to another fibre, so it must not leave the signal blocked.
      action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | (trapped[i] == tick_signal ? 0 : SA_ONSTACK);
      sigaction(trapped[i], &action, &replaced[i]);
    }
    return replaced;
  }();
  return previous;
}

}  // namespace

void Traps::install() { install_once(); }

Traps::Traps(BlockRunner& runner) : signal_stack_(map_pages(signal_stack_bytes)) {
  const stack_t stack{.ss_sp = signal_stack_.get(), .ss_size = signal_stack_bytes};
  sigaltstack(&stack, &previous_stack_);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : trapped) sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  thread_runner = &runner;
}

Traps::~Traps() {
  thread_runner = nullptr;
  sigaltstack(&previous_stack_, nullptr);
}

}  // namespace kiln
