#include "limits/forced_exit.hpp"

#include <link.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <vector>

#include "pg/server.hpp"

namespace copilot_guard::limits {
namespace {

struct Span {
  std::uintptr_t start;
  std::uintptr_t end;
  bool holds(std::uintptr_t address) const { return address >= start && address < end; }
};

// Code whose half-done work the exit would trip over. It is the same for the life of the process.
std::vector<Span> fragile_code;

std::uintptr_t address_of(auto* function) {
  return reinterpret_cast<std::uintptr_t>(function);
}

int note_if_fragile(dl_phdr_info* library, std::size_t /*size*/, void* /*unused*/) {
  const std::array landmarks{address_of(malloc), address_of(fflush), address_of(std::get_new_handler),
                             address_of(prepare_forced_exit)};
  for (int index = 0; index < library->dlpi_phnum; ++index) {
    const auto& segment = library->dlpi_phdr[index];
    const Span span{library->dlpi_addr + segment.p_vaddr, library->dlpi_addr + segment.p_vaddr + segment.p_memsz};
    const bool is_loader = library->dlpi_addr == getauxval(AT_BASE);
    if (segment.p_type == PT_LOAD &&
        (is_loader || std::ranges::any_of(landmarks, [&](auto at) { return span.holds(at); }))) {
      fragile_code.push_back(span);
    }
  }
  return 0;
}

// 0 on a processor that this does not know.
std::uintptr_t next_instruction([[maybe_unused]] const ucontext_t* interrupted) {
#if defined(__x86_64__)
  return interrupted->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  return interrupted->uc_mcontext.pc;
#else
  return 0;
#endif
}

}  // namespace

void prepare_forced_exit() {
  dl_iterate_phdr(note_if_fragile, nullptr);
  // The server's allocator relinks its blocks in these. None of them is as long as this.
  constexpr std::uintptr_t kLongestFunction = 4096;
  const MemoryContextMethods* methods = TopMemoryContext->methods;
  for (const std::uintptr_t start :
       {address_of(methods->alloc), address_of(methods->free_p), address_of(methods->realloc),
        address_of(methods->reset), address_of(methods->delete_context)}) {
    fragile_code.push_back({start - kLongestFunction, start + kLongestFunction});
  }
}

void exit_now_if_safe(void* interrupted) {
  const std::uintptr_t at = next_instruction(static_cast<const ucontext_t*>(interrupted));
  if (at == 0 || std::ranges::any_of(fragile_code, [&](const Span& span) { return span.holds(at); })) return;
  // Holding a lightweight lock or being in a critical section forbids interrupts.
  if (INTERRUPTS_CAN_BE_PROCESSED() && ProcDiePending) ProcessInterrupts();
}

}  // namespace copilot_guard::limits
