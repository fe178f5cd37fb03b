#include "cli/compare/values.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <array>
#include <charconv>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/json.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

// Values of an opaque type are equal when their types and their text are: one session prints both sides.
enum class ValueKind { text, boolean, integer, numeric, floating, bytes, json, interval, opaque };

struct BuiltInType {
  TypeOid oid;
  TypeOid array_oid;
  ValueKind kind;
};

// These numbers are the same in every server. Any other type, such as an enum, acts as text.
constexpr std::array<BuiltInType, 24> built_in_types = {{
    {25, 1009, ValueKind::text},       {1043, 1015, ValueKind::text},    {1042, 1014, ValueKind::text},
    {19, 1003, ValueKind::text},       {16, 1000, ValueKind::boolean},   {21, 1005, ValueKind::integer},
    {23, 1007, ValueKind::integer},    {20, 1016, ValueKind::integer},   {26, 1028, ValueKind::integer},
    {1700, 1231, ValueKind::numeric},  {700, 1021, ValueKind::floating}, {701, 1022, ValueKind::floating},
    {17, 1001, ValueKind::bytes},      {114, 199, ValueKind::json},      {3802, 3807, ValueKind::json},
    {1186, 1187, ValueKind::interval}, {1082, 1182, ValueKind::opaque},  {1083, 1183, ValueKind::opaque},
    {1114, 1115, ValueKind::opaque},   {1184, 1185, ValueKind::opaque},  {1266, 1270, ValueKind::opaque},
    {2950, 2951, ValueKind::opaque},   {869, 1041, ValueKind::opaque},   {650, 651, ValueKind::opaque},
}};

BuiltInType look_up(TypeOid type) {
  for (const BuiltInType& known : built_in_types) {
    if (known.oid == type || known.array_oid == type) return known;
  }
  return {type, 0, ValueKind::text};
}

// Walks the server's output for an array: calls on_brace for each { and }, and on_element for each element.
template <typename OnBrace, typename OnElement>
void walk_array(std::string_view array, OnBrace on_brace, OnElement on_element) {
  for (std::size_t at = array.find('{'); at < array.size(); ++at) {
    if (array[at] == '{' || array[at] == '}') {
      on_brace(array[at]);
    } else if (array[at] == '"') {
      std::string element;
      for (++at; at + 1 < array.size() && array[at] != '"'; ++at) element += array[array[at] == '\\' ? ++at : at];
      on_element(Cell(std::move(element)));
    } else if (array[at] != ',') {
      const std::string_view element = array.substr(at, array.find_first_of(",}", at) - at);
      on_element(element == "NULL" ? Cell() : Cell(element));
      at += element.size() - 1;
    }
  }
}

std::string unescape_bytes(const std::string& escaped) {
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(escaped.c_str()), &size), PQfreemem);
  if (!bytes) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

// A month counts 30 days and a year 365. The text is in IntervalStyle postgres: "1 year 2 mons -3 days +04:05:06.7".
std::string duration_of(const std::string& interval) {
  static const RE2& part = text::compile(R"(([-+]?)(\d+)(?: (y|m|d)|:(\d\d):(\d\d)(?:\.(\d+))?))");
  constexpr long long per_second = 1'000'000;
  constexpr long long per_day = 86'400 * per_second;
  __int128 microseconds = 0;
  bool finite = false;
  text::for_each_match<6>(part, interval, [&](const text::Match<6>& match) {
    const auto number = [](std::string_view digits) -> __int128 { return std::stoll(std::string(digits)); };
    const __int128 amount = match[3].empty()
                                ? ((number(match[2]) * 60 + number(match[4])) * 60 + number(match[5])) * per_second +
                                      number(fmt::format("{:0<6}", match[6]))
                                : number(match[2]) * per_day *
                                      (match[3] == "y"   ? 365
                                       : match[3] == "m" ? 30
                                                         : 1);
    microseconds += match[1] == "-" ? -amount : amount;
    finite = true;
  });
  return finite ? fmt::format("{}", microseconds) : interval;
}

Value exact_number(std::string digits) {
  const double number = std::strtod(digits.c_str(), nullptr);
  if (digits.find('.') != std::string::npos) {
    digits.erase(digits.find_last_not_of('0') + 1);
    if (digits.ends_with('.')) digits.pop_back();
  }
  return {"n" + (digits == "-0" ? "0" : digits), number};
}

Value numeric_number(const std::string& digits) {
  constexpr std::size_t long_fraction = 8;
  Value value = exact_number(digits);
  const std::size_t point = value.identity.find('.');
  value.is_numeric = true;
  value.has_long_fraction = point != std::string::npos && value.identity.size() - point > long_fraction;
  return value;
}

Value float_number(double number) {
  std::array<char, 400> digits{};  // the longest double, written without an exponent
  std::to_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::fixed);
  Value value = exact_number(std::isnan(number)   ? "NaN"
                             : std::isinf(number) ? (number > 0 ? "Infinity" : "-Infinity")
                                                  : digits.data());
  value.is_float = true;
  return value;
}

void append_element(std::string& identity, const Value& element) {
  identity += fmt::format("{}:{}", element.identity.size(), element.identity);
}

// Anything but an object acts as the SQL value that it resembles.
Value decode_json(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return {json.get<bool>() ? "bt" : "bf"};
  if (json.is_string()) return {"t" + json.get<std::string>()};
  if (json.is_number_float()) return float_number(json.get<double>());
  if (json.is_number()) return exact_number(json.dump());
  if (json.is_object()) return {"j" + json.dump()};
  std::string identity = "{";
  for (const Json& element : json) append_element(identity, decode_json(element));
  return {identity + "}"};
}

Value decode_array(const std::string& array, TypeOid element_type) {
  std::vector<std::string> open = {""};
  Value closed;
  walk_array(
      array,
      [&](char brace) {
        if (brace == '{') return open.push_back("{");
        closed = {open.back() + "}"};
        if (open.size() > 1) open.pop_back();
        append_element(open.back(), closed);
      },
      [&](const Cell& element) { append_element(open.back(), decode(element, element_type)); });
  return closed;
}

void for_each_json_text(const Json& json, const std::function<void(std::string_view)>& visit) {
  if (json.is_string()) visit(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_object()) visit(item.key());
    for_each_json_text(*item, visit);
  }
}

}  // namespace

Value decode(const Cell& cell, TypeOid type) {
  if (!cell) return {};
  const BuiltInType known = look_up(type);
  if (type != known.oid) return decode_array(*cell, known.oid);
  switch (known.kind) {
    case ValueKind::boolean:
      return {"b" + *cell};
    case ValueKind::integer:
      return exact_number(*cell);
    case ValueKind::numeric:
      return numeric_number(*cell);
    case ValueKind::floating:
      return float_number(std::strtod(cell->c_str(), nullptr));
    case ValueKind::bytes:
      return {"x" + *cell};
    case ValueKind::json: {
      const Json json = parse_json(*cell);
      return json.is_discarded() ? Value{"j" + *cell} : decode_json(json);
    }
    case ValueKind::interval:
      return {"i" + duration_of(*cell)};
    case ValueKind::opaque:
      return {fmt::format("o{}:{}", type, *cell)};
    case ValueKind::text:
      break;
  }
  return {"t" + *cell};
}

Value decode_midnight_as_date(const Cell& cell, TypeOid type) {
  constexpr TypeOid date = 1082;
  constexpr TypeOid timestamp = 1114;
  constexpr TypeOid timestamp_with_zone = 1184;
  static const RE2& midnight = text::compile(R"(^(?:(\S+) 00:00:00(?:[-+][\d:]+| [-+\w]{3,})?( BC)?|(-?infinity))$)");
  text::Match<3> match;
  if (!cell || (type != timestamp && type != timestamp_with_zone) || !text::find<3>(midnight, *cell, 0, match)) {
    return decode(cell, type);
  }
  return decode(fmt::format("{}{}{}", match[1], match[2], match[3]), date);
}

void for_each_text(const Cell& cell, TypeOid type, const std::function<void(std::string_view)>& visit) {
  if (!cell) return;
  const BuiltInType known = look_up(type);
  if (type != known.oid) {
    walk_array(
        *cell, [](char) {}, [&](const Cell& element) { for_each_text(element, known.oid, visit); });
  } else if (known.kind == ValueKind::bytes) {
    visit(unescape_bytes(*cell));
  } else if (known.kind == ValueKind::json) {
    const Json json = parse_json(*cell);
    json.is_discarded() ? visit(*cell) : for_each_json_text(json, visit);
  } else if (known.kind != ValueKind::boolean && known.kind != ValueKind::integer &&
             known.kind != ValueKind::floating) {
    visit(*cell);
  }
}

}  // namespace copilot_guard::cli
