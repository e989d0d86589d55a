// The program that a launcher runs in. It takes the launcher from Kiln on its standard input, gives up all access to
// the system, loads the launcher, and then carries its calls to Kiln.
#include <kiln_launcher.h>

#include <dlfcn.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

namespace kiln_launcher {

const Arg absent;

namespace {

constexpr const char* library_name = "/launcher.so";
int library_file = -1;

// A signal handler sends messages too, so writing one allocates nothing.
struct Writer {
  char buffer[4096];
  size_t used = 0;
  int64_t total = 0;
  bool only_counts;

  void flush() {
    for (size_t done = 0; done < used;) {
      const ssize_t count = write(STDIN_FILENO, buffer + done, used - done);
      if (count <= 0) _exit(1);
      done += count;
    }
    used = 0;
  }

  void put(const void* data, size_t bytes) {
    total += bytes;
    for (size_t done = 0; done < bytes && !only_counts;) {
      const size_t count = bytes - done < sizeof buffer - used ? bytes - done : sizeof buffer - used;
      memcpy(buffer + used, static_cast<const char*>(data) + done, count);
      done += count;
      if ((used += count) == sizeof buffer) flush();
    }
  }

  void put(const Arg& value) {
    put(&value, sizeof value.kind + sizeof value.number);
    if (value.kind == Kind::text || value.kind == Kind::tensor) put(value.data, value.number);
    for (int64_t i = 0; value.kind >= Kind::list && i < value.number; ++i) put(value[i]);
  }
};

void read_exactly(void* to, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = read(STDIN_FILENO, static_cast<char*>(to) + done, bytes - done);
    if (count <= 0) _exit(1);
    done += count;
  }
}

Arg parse(const char*& at) {
  Arg value;
  memcpy(&value, at, 16);
  at += 16;
  if (value.kind == Kind::text || value.kind == Kind::tensor) {
    value.data = memcpy(calloc(value.number + 1, 1), at, value.number);
    at += value.number;
  } else if (value.kind >= Kind::list) {
    Arg* items = new Arg[value.number];
    for (int64_t i = 0; i < value.number; ++i) items[i] = parse(at);
    value.data = items;
  }
  return value;
}

Arg receive() {
  int64_t bytes = 0;
  read_exactly(&bytes, sizeof bytes);
  char* message = static_cast<char*>(malloc(bytes));
  read_exactly(message, bytes);
  const char* at = message;
  const Arg value = parse(at);
  free(message);
  return value;
}

/// The places in the launcher that led here, innermost first.
struct Stack {
  Arg places[16];
  int64_t count = 0;
  uintptr_t start = 0;
  uintptr_t end = 0;

  Stack() {
    dl_iterate_phdr(find_library, this);
    _Unwind_Backtrace(add_frame, this);
  }

  static int find_library(dl_phdr_info* library, size_t, void* self) {
    Stack& stack = *static_cast<Stack*>(self);
    if (strcmp(library->dlpi_name, library_name) != 0) return 0;
    stack.start = library->dlpi_addr;
    for (const auto* part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; ++part) {
      stack.end = max(stack.end, stack.start + part->p_vaddr + part->p_memsz);
    }
    return 1;
  }

  static _Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* self) {
    Stack& stack = *static_cast<Stack*>(self);
    int is_exact = 0;
    uintptr_t place = _Unwind_GetIPInfo(frame, &is_exact);
    place -= !is_exact;
    if (place >= stack.start && place < stack.end) stack.places[stack.count++] = place - stack.start;
    return stack.count < 16 ? _URC_NO_REASON : _URC_END_OF_STACK;
  }
};

void send(const char* name, std::initializer_list<Arg> arguments) {
  const Stack stack;
  const Arg parts[]{name, Arg(Kind::list, stack.count, stack.places),
                    Arg(Kind::list, arguments.size(), arguments.begin())};
  const Arg message(Kind::list, 3, parts);
  Writer writer;
  writer.only_counts = true;
  writer.put(message);
  const int64_t bytes = writer.total;
  writer.only_counts = false;
  writer.put(&bytes, sizeof bytes);
  writer.put(message);
  writer.flush();
}

[[noreturn]] void stop(const char* name, std::initializer_list<Arg> arguments) {
  send(name, arguments);
  _exit(0);
}

/// The loader opens the launcher by name, and is handed the descriptor here. So no system call that takes a path is
/// ever allowed, not even while the launcher's static initialisers run.
void on_signal(int signal, siginfo_t* info, void* context) {
  if (signal != SIGSYS) stop("signal", {signal, reinterpret_cast<uintptr_t>(info->si_addr)});
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (info->si_syscall == SYS_openat && library_file >= 0) {
    registers[REG_RAX] = std::exchange(library_file, -1);
  } else if (info->si_syscall == SYS_newfstatat && *reinterpret_cast<const char*>(registers[REG_RSI]) == 0) {
    registers[REG_RAX] = syscall(SYS_fstat, registers[REG_RDI], registers[REG_RDX]) == 0 ? 0 : -errno;
  } else if (info->si_syscall == SYS_ioctl || info->si_syscall == SYS_sysinfo) {
    registers[REG_RAX] = -ENOTTY;
  } else {
    stop("system_call", {info->si_syscall});
  }
}

/// With no handler for an exception, the stack is still that of the `throw`.
void on_uncaught_exception() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    stop("out_of_memory", {});
  } catch (const std::exception& error) {
    stop("refuse", {error.what()});
  } catch (const char* message) {
    stop("refuse", {message});
  } catch (...) {
  }
  stop("refuse", {"it threw an exception"});
}

void report_every_end() {
  static char signal_stack[256 << 10];
  const stack_t stack{signal_stack, 0, sizeof signal_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int each : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGALRM}) sigaction(each, &action, nullptr);
  signal(SIGXFSZ, SIG_IGN);
  std::set_terminate(on_uncaught_exception);
  on_exit([](int code, void*) { stop("exit", {code}); }, nullptr);
  setvbuf(stdout, nullptr, _IONBF, 0);
}

void confine(rlim_t memory_bytes, rlim_t printed_bytes) {
  for (char** variable = environ; *variable != nullptr; ++variable) explicit_bzero(*variable, strlen(*variable));
  clearenv();
  const auto limit = [](int resource, rlim_t most) {
    const rlimit both{most, most};
    setrlimit(resource, &both);
  };
  limit(RLIMIT_AS, memory_bytes);
  limit(RLIMIT_FSIZE, printed_bytes);
  limit(RLIMIT_CORE, 0);

  constexpr unsigned allowed[]{SYS_read,     SYS_write,         SYS_writev,       SYS_pread64,        SYS_lseek,
                               SYS_fstat,    SYS_close,         SYS_mmap,         SYS_munmap,         SYS_mremap,
                               SYS_mprotect, SYS_brk,           SYS_futex,        SYS_getpid,         SYS_gettid,
                               SYS_exit,     SYS_exit_group,    SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_getrandom,
                               SYS_time,     SYS_clock_gettime, SYS_gettimeofday, SYS_clock_nanosleep};
  constexpr unsigned char count = std::size(allowed);
  sock_filter rules[count + 6]{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                               BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (unsigned char i = 0; i < count; ++i) {
    rules[4 + i] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i], static_cast<unsigned char>(count - i), 0);
  }
  rules[4 + count] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
  rules[5 + count] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog filter{count + 6, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    stop("unconfined", {strerror(errno)});
  }
}

struct Function {
  void* address;
  Invoker invoker;
};

constexpr int most_functions = 4096;
Function functions[most_functions];
Arg descriptions[most_functions];
int function_count = 0;

}  // namespace

void add_function(const char* name, void* function, Invoker invoker, const Arg& kinds, const Arg& keywords) {
  if (function_count == most_functions) refuse("the file exports more than 4096 functions");
  functions[function_count] = {function, invoker};
  // The name may be a whole schema.
  const char* plain_name = strndup(name, strcspn(name, "("));
  descriptions[function_count++] =
      Arg{plain_name, reinterpret_cast<uintptr_t>(function) - Stack().start, kinds, keywords};
}

void refuse(const char* message) { throw c10::Error(message); }

}  // namespace kiln_launcher

#include <kiln_runner_torch.cc>

#include <kiln_runner_cuda.cc>

kiln_launcher::Arg kiln_launcher::call(const char* name, std::initializer_list<Arg> arguments) {
  for (const Arg& argument : arguments) send_host_memory(argument);
  if (strcmp(name, "return") == 0) require_launched();
  send(name, arguments);
  return receive();
}

extern "C" void __assert_fail(const char* condition, const char*, unsigned, const char*) noexcept {
  kiln_launcher::stop("refuse", {(std::string("the assertion '") + condition + "' fails").c_str()});
}

int main() {
  using namespace kiln_launcher;
  close_range(3, ~0U, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Arg start = receive();
  library_file = memfd_create("launcher", 0);
  if (pwrite(library_file, start[0].data, start[0].number, 0) != start[0].number) return 1;
  report_every_end();
  confine(start[1].number, start[2].number);
  // Lazily, so that only a call that is made needs to exist.
  if (dlopen(library_name, RTLD_LAZY) == nullptr) {
    fprintf(stderr, "%s\n", dlerror());
    _exit(1);
  }
  const Arg chosen = call("choose", {Arg(Kind::list, function_count, descriptions)});
  functions[chosen[0].number].invoker(functions[chosen[0].number].address, chosen[1]);
  _exit(0);
}
