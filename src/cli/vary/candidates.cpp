#include "cli/vary/candidates.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/json.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli::vary {
namespace {

namespace chrono = std::chrono;

constexpr long hour = 3'600;
constexpr long day = 24 * hour;

int whole(std::string_view digits) {
  return digits.empty() ? 0 : std::stoi(std::string(digits));
}

struct Moment {
  chrono::year_month_day date;
  long seconds = 0;
  bool has_fraction = false;
  std::string zone;

  // A year, a month, a date or a timestamp.
  static std::optional<Moment> read(const std::string& text) {
    static const RE2& form = text::compile(
        R"(^((?:19|20)\d\d|\d{4}-)-?(\d\d)?(?:-(\d\d))?(?:[ T](\d\d):(\d\d)(?::(\d\d)(\.\d+)?)?([-+][\d:]+)?)?$)");
    text::Match<8> part;
    if (!text::find<8>(form, text, 0, part)) return std::nullopt;
    const chrono::year_month_day date =
        chrono::year(whole(part[1])) / std::max(whole(part[2]), 1) / std::max(whole(part[3]), 1);
    if (!date.ok()) return std::nullopt;
    return Moment{date, whole(part[4]) * hour + whole(part[5]) * 60L + whole(part[6]), !part[7].empty(),
                  std::string(part[8])};
  }

  std::string plus(long more_seconds, int months = 0) const {
    const auto time = chrono::sys_days(date + chrono::months(months)) + chrono::seconds(seconds + more_seconds);
    const chrono::year_month_day then(chrono::floor<chrono::days>(time));
    const long rest = (time - chrono::sys_days(then)).count();
    return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}{}", static_cast<int>(then.year()),
                       static_cast<unsigned>(then.month()), static_cast<unsigned>(then.day()), rest / hour,
                       rest / 60 % 60, rest % 60, zone);
  }
};

std::string number_text(double number) {
  return fmt::format("{:.15g}", number);
}

Texts beside_number(const Field& field, const std::string& constant) {
  const std::optional<double> number = number_in(constant);
  if (!number) return {};
  const double unit = field.kind == Kind::decimal ? std::pow(10, -field.scale) : 1;
  if (field.kind == Kind::decimal) {
    return {constant, number_text(*number - unit), number_text(*number + unit), number_text(*number - 1),
            number_text(*number + 1)};
  }
  const auto integer = [](double value) { return fmt::format("{:.0f}", value); };
  if (std::floor(*number) != *number) return {integer(std::floor(*number)), integer(std::ceil(*number))};
  return {constant.substr(0, constant.find('.')), integer(*number - 1), integer(*number + 1)};
}

Texts beside_moment(const Field& field, const std::string& constant) {
  const std::optional<Moment> moment = Moment::read(constant);
  if (!moment) return {};
  // One that was taken from the clock will have moved on by the time it is used.
  Texts values = {moment->plus(moment->has_fraction ? hour : 0), moment->plus(-day), moment->plus(day)};
  if (field.kind == Kind::timestamp) {
    values.push_back(moment->plus(moment->has_fraction ? -hour : -1));
    values.push_back(moment->plus(day / 2));
  }
  if (constant.size() == 4) values.insert(values.end(), {moment->plus(-day / 2, 12), moment->plus(0, 12)});
  if (constant.size() == 7) values.insert(values.end(), {moment->plus(-day / 2, 1), moment->plus(0, 1)});
  return values;
}

Texts beside_clock_time(const std::string& constant) {
  Texts values = {constant};
  if (const std::optional<Moment> moment = Moment::read("2000-01-01 " + constant)) {
    for (const long step : {-1, 1}) values.push_back(moment->plus(step).substr(sizeof("2000-01-01")));
  }
  return values;
}

// The constant may be a pattern, for LIKE or as a regular expression.
Texts beside_text(const Field& field, const std::string& constant) {
  static const RE2& wildcard = text::compile(R"(%|\.[*+]|[\^$()\\])");
  Texts values;
  for (std::string word : split(constant, '|')) {
    std::string filled = word;
    RE2::GlobalReplace(&word, wildcard, "");
    RE2::GlobalReplace(&filled, wildcard, " ");
    std::string other_case = ascii_lower(word);
    if (other_case == word) {
      for (char& letter : other_case) letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 32) : letter;
    }
    const std::size_t length = text::count_characters(word);
    values.insert(values.end(), {word, std::string(strip(filled)), other_case, word + "x", "x" + word});
    if (length > 1) values.emplace_back(text::prefix(word, length - 1));
  }
  if (constant.find('%') == std::string::npos) values.push_back(constant);
  if (constant.size() == sizeof("2000-01-01") - 1) {
    for (const std::string& date : beside_moment(field, constant)) values.push_back(date.substr(0, constant.size()));
  }
  return values;
}

Texts beside_array(const std::string& constant) {
  if (constant.starts_with('{')) return {constant, "{}"};
  const std::string element = Json(constant).dump(-1, ' ', false, Json::error_handler_t::replace);
  return {fmt::format("{{{}}}", element), fmt::format("{{{0},{0}}}", element), fmt::format("{{1,{}}}", element), "{}"};
}

}  // namespace

std::optional<double> number_in(const std::string& text) {
  static const RE2& number = text::compile(R"(^-?\d{1,30}(?:\.\d+)?$)");
  return text::contains(text, number) ? std::optional(std::strtod(text.c_str(), nullptr)) : std::nullopt;
}

Texts beside(const Field& field, const std::string& constant) {
  switch (field.kind) {
    case Kind::integer:
    case Kind::decimal:
      return beside_number(field, constant);
    case Kind::text:
      return beside_text(field, constant);
    case Kind::date:
    case Kind::timestamp:
      return beside_moment(field, constant);
    case Kind::time:
      return beside_clock_time(constant);
    case Kind::interval:
      return {constant, constant + " 1 millisecond", constant + " -1 millisecond"};
    case Kind::array:
      return beside_array(constant);
    case Kind::boolean:
      return {};
    default:
      return {constant};
  }
}

Texts documents_with(const Texts& literals, const Cell& example) {
  if (literals.empty()) return {};
  const std::string& last = literals.back();
  std::vector<Json> leaves = {last, last + "x", Json()};
  if (const Json parsed = parse_json(last); !parsed.is_discarded()) leaves.front() = parsed;
  if (const std::optional<double> number = number_in(last)) {
    leaves = {leaves.front(), parse_json(number_text(*number - 1)), parse_json(number_text(*number + 1))};
  }
  if (literals.size() == 1 && !leaves.front().is_structured()) leaves = {{{last, 1}}, {{last, Json()}}};
  Texts documents;
  for (Json& document : leaves) {
    for (auto literal = literals.rbegin() + 1; literal != literals.rend(); ++literal) {
      const bool is_path = literal->size() > 2 && literal->starts_with('{');
      const Texts keys = is_path ? split(literal->substr(1, literal->size() - 2), ',') : Texts{*literal};
      for (auto key = keys.rbegin(); key != keys.rend(); ++key) document = Json::object({{*key, document}});
    }
    Json fuller = parse_json(example.value_or("{}"));
    if (fuller.is_object() && document.is_object()) fuller.update(document, true);
    for (const Json& one : {document, fuller})
      documents.push_back(one.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  return documents;
}

std::string invented(const Field& field, std::size_t number, const Cell& example) {
  static const Texts others = {"empty",
                               "[1,5)",
                               "[5,9)",
                               "[2024-01-01,2024-01-05)",
                               "[2024-01-05,2024-02-01)",
                               "10.0.0.1",
                               "10.0.0.2",
                               "(1,2)",
                               "a",
                               "b",
                               "0",
                               "1",
                               "08:00:2b:01:02:03",
                               "POINT(1 2)"};
  const long step = static_cast<long>(number);
  switch (field.kind) {
    case Kind::integer:
      return std::to_string(number);
    case Kind::decimal:
      return number_text(static_cast<double>(number) * (number % 3 == 2 ? 1.25 : 1));
    case Kind::text: {
      // Another first character, or a number behind it, is likely to keep the form that a constraint asks for.
      std::string text = example.value_or("a");
      if (number == 0 || text.empty()) return text + std::to_string(number);
      if (number > 26) return text.insert(text::prefix(text, 1).size(), std::to_string(number));
      const char first = text[0] >= 'A' && text[0] <= 'Z' ? 'A' : 'a';
      if (text[0] >= '0' && text[0] <= '9') return text.replace(0, 1, std::to_string(number));
      return text.replace(0, text::prefix(text, 1).size(), 1, static_cast<char>(first + step - 1));
    }
    case Kind::date:
    case Kind::timestamp: {
      // Near days, other months, and the same month of another year.
      const Moment start =
          Moment::read(example.value_or("")).value_or(Moment{chrono::year(2024) / 1 / 1, 0, false, ""});
      const std::array<long, 4> seconds = {step / 4 * day, step * 5 * hour, step * 9 * day,
                                           -(step + 1) / 4 * 365 * day};
      return start.plus(seconds.at(number % 4));
    }
    case Kind::time:
      return fmt::format("{:02}:{:02}", step * 5 % 24, step * 15 % 60);
    case Kind::interval:
      return fmt::format("{} hours", step * step);
    case Kind::boolean:
      return number % 2 == 0 ? "false" : "true";
    case Kind::uuid:
      return fmt::format("00000000-0000-4000-8000-{:012}", number);
    case Kind::array:
      return number == 0 ? "{}" : fmt::format("{{{},{}}}", number, number % 3);
    case Kind::json:
      return number == 0 || example ? "{}" : fmt::format(R"({{"a": {}}})", number);
    default:
      return others[number % others.size()];
  }
}

std::string shifted(const std::string& value, const std::string& distance, int sign) {
  static const RE2& part = text::compile(R"((\d{1,5}) (year|mon|day)|(\d{1,5}):(\d\d):(\d\d))");
  constexpr double max_days = 400;
  const std::optional<double> amount = number_in(distance);
  if (const std::optional<double> number = number_in(value)) {
    return amount ? number_text(*number + sign * *amount) : value;
  }
  const std::optional<Moment> moment = Moment::read(value);
  if (!moment || std::abs(amount.value_or(0)) > max_days * day) return value;
  // A larger number is taken for the seconds of an epoch.
  long seconds = std::lround(amount.value_or(0) * (amount <= max_days ? day : 1));
  int months = 0;
  text::for_each_match<5>(part, distance, [&](const text::Match<5>& match) {
    months += whole(match[1]) * (match[2] == "year" ? 12 : match[2] == "mon" ? 1 : 0);
    seconds += (match[2] == "day" ? whole(match[1]) * day : 0) + whole(match[3]) * hour + whole(match[4]) * 60L +
               whole(match[5]);
  });
  return moment->plus(sign * seconds, sign * months);
}

}  // namespace copilot_guard::cli::vary
