#include "text/pattern.hpp"

#include <memory>
#include <stdexcept>

namespace copilot_guard::text {

const RE2& compile(const std::string& pattern) {
  auto compiled = std::make_unique<RE2>(pattern, RE2::Quiet);
  if (!compiled->ok()) throw std::logic_error("bad pattern: " + compiled->error());
  return *compiled.release();
}

}  // namespace copilot_guard::text
