#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

// Each fuzzer defines this.
void fuzz(std::string_view input);

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", property);
  std::abort();
}

// Takes the next argument off the input. A NUL ends it, as the server's text cannot hold one.
inline std::string_view take(std::string_view& input) {
  const std::string_view argument = input.substr(0, input.find('\0'));
  input.remove_prefix(argument.size() + (argument.size() < input.size() ? 1 : 0));
  return argument;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
