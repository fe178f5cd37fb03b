// YAML with the typing and merge keys of version 1.1. Each mistake is a SetupError that names file, line and key.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/files.hpp"

namespace copilot_guard::cli {

struct YamlNode;

// A value and where it stands.
struct YamlValue {
  std::shared_ptr<const Path> file;
  int line = 1;
  std::string key;  // for an item, the key of its list
  std::shared_ptr<const YamlNode> node;

  std::string describe(std::string_view problem) const;
  [[noreturn]] void fail(std::string_view problem) const;

  bool is_null() const;
  bool is_blank() const;  // null because nothing was written
  bool is_list() const;
  bool is_mapping() const;
  std::string text() const;
  std::string nonempty_text() const;
  bool boolean() const;
  double number(std::string_view wanted = "a number, such as 0.01") const;
  std::vector<YamlValue> items() const;
};

class YamlMapping {
 public:
  explicit YamlMapping(const YamlValue& value);

  void allow_only(std::initializer_list<std::string_view> keys) const;
  void add_defaults(const YamlMapping& defaults);

  const YamlValue* find(const std::string& key) const;
  const YamlValue& require(const std::string& key) const;

  // Absent and null alike give nothing.
  std::optional<std::string> optional_text(const std::string& key) const;

  const std::map<std::string, YamlValue>& entries() const { return entries_; }
  const YamlValue& place() const { return place_; }

 private:
  YamlValue place_;
  std::map<std::string, YamlValue> entries_;
};

// The text on one line, in quotes unless every reader takes it for this text as a block's key or value.
std::string yaml_scalar(const std::string& value);

// An empty file is an empty mapping.
YamlMapping read_yaml(const Path& path);

}  // namespace copilot_guard::cli
