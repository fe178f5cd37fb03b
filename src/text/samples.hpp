// What the schema prompt shows of a column's sampled values.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::text {

// Tallies a column's sampled values, for as long as they look like a short list of categories.
class Sample {
 public:
  // True for a value not seen before.
  bool add(std::string value);

  // False once more rows cannot change the outcome.
  bool is_open() const;

  // The commonest first. Empty if the column is no list of categories.
  std::vector<std::string> values() const;

 private:
  std::map<std::string, std::size_t> counts_;
  std::size_t rows_ = 0;
};

// Tallies the keys of a column's JSON documents.
class JsonKeys {
 public:
  // A document that is cut short gives the keys before the cut.
  void add(std::string_view document);

  // As paths such as $.items[*].sku, the outer ones first. A key that may be data, such as an address, is left out.
  std::vector<std::string> common() const;

 private:
  std::map<std::string, std::size_t> counts_;
  std::size_t documents_ = 0;
};

}  // namespace copilot_guard::text
