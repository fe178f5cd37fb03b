#include "text/pattern.hpp"

#include <memory>
#include <stdexcept>

namespace copilot_guard::text {

const RE2& compile(std::string_view pattern) {
  RE2::Options options(RE2::Quiet);
  // A ceiling, not an allocation. Under the default, the longest phrase lists get no DFA and run far slower.
  options.set_max_mem(32 << 20);
  auto compiled = std::make_unique<RE2>(to_piece(pattern), options);
  if (!compiled->ok()) throw std::logic_error("bad pattern: " + compiled->error().substr(0, 200));
  return *compiled.release();
}

}  // namespace copilot_guard::text
