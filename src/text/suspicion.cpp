#include "text/suspicion.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "text/pattern.hpp"
#include "text/telling_names.hpp"

namespace copilot_guard::text {
namespace {

// The share of a sample that must have a sign: of a whole value, of one that may lie inside text, and of a sure one.
constexpr double half_of_sample = 0.5;
constexpr double some_of_sample = 0.05;
constexpr double one_of_sample = 0;

struct ValueShape {
  std::string_view description;
  std::string_view class_name;
  double share;
  std::string_view pattern;
};

// Sign N is shape N. After them come the two signs of cards, and one for each kind of JSON key.
constexpr auto value_shapes = std::to_array<ValueShape>({
    {"look like password hashes", "secret", one_of_sample,
     R"(^(\$(2[abxy]|argon2[id]+|scrypt|pbkdf2[a-z0-9-]*|[156y])\$\S{16}|pbkdf2_sha|SCRAM-SHA-\d+\$))"},
    {"hold what looks like a key or token", "secret", one_of_sample,
     R"(\b([sr]k_(live|test)_\w{10}|sk-[\w-]{20}|gh[pousr]_\w{20}|xox[abprs]-[\w-]{10}|AKIA[0-9A-Z]{16})"
     R"(|eyJ[\w-]{8,}\.eyJ|otpauth://)|-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]+:[^/\s@]+@)"
     R"(|(?i:password|passwd|api_?key|secret|access_token)=[^\s&;]{6})"},
    {"hold what looks like an e-mail address", "contact", some_of_sample,
     R"([\w.+-]@[[:alnum:]-]+(\.[[:alnum:]-]+)*\.[[:alpha:]]{2})"},
    {"look like IBANs", "payment", half_of_sample, R"(^[A-Z]{2}\d{2} ?[A-Z0-9]{4}( ?[A-Z0-9]){7,26}$)"},
    {"hold what looks like a US social security number", "government_id", some_of_sample,
     R"((^|[^\w-])\d{3}-\d{2}-\d{4}($|[^\w-]))"},
    {"look like phone numbers", "contact", half_of_sample,
     R"(^(\+[1-9]([ ().-]*\d){7,14}|(\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4})$)"},
    {"look like IP addresses", "network", half_of_sample,
     R"(^((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)$)"},
});
constexpr Signs card_sign = 1U << value_shapes.size();
constexpr Signs failed_card_sign = card_sign << 1;  // a number like a card's, with a wrong check digit
constexpr Signs first_key_sign = card_sign << 2;

bool passes_luhn(std::string_view digits) {
  int sum = 0;
  for (std::size_t left = digits.size(); const char digit : digits) {
    sum += (left-- % 2 == 0 ? "0246813579"[digit - '0'] : digit) - '0';
  }
  return sum % 10 == 0;
}

Signs card_signs(std::string_view value) {
  // Whole, or grouped as on the card. What is part of a word, a fraction or a UUID is none.
  static const RE2& number = compile(
      R"((?:^|[^\w.-]|\D\.|\s-|\\[nrt])(\d{14,19}|\d{4}(?: \d{4}){3}|\d{4}(?:-\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5}))"
      R"((?:$|[^\w-]|-\s))");
  static const RE2& issued = compile(R"(^((4\d|5[1-5]|2[2-7]|35|6\d)\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{17})$)");
  Signs signs = 0;
  Match<1> match;
  for (std::size_t at = 0; find<1>(number, value, at, match); at = end_of(match[1], value)) {
    std::string digits(match[1]);
    std::erase_if(digits, [](char letter) { return letter == ' ' || letter == '-'; });
    if (contains(digits, issued)) signs |= passes_luhn(digits) ? card_sign : failed_card_sign;
  }
  return (signs & card_sign) != 0 ? card_sign : signs;
}

// By a pattern, as the JSON may be cut short, lie inside text or another JSON string, or be an hstore.
Signs key_signs(std::string_view value) {
  static const RE2& member = compile(R"re("([\w .-]{1,64})\\*"\s*(?::|=>)\s*(\\*"[^"\\]|-?\d|[\[{]\s*\\*["\d{]))re");
  Signs signs = 0;
  Match<2> match;
  for (std::size_t at = 0; find<2>(member, value, at, match); at = start_of(match[2], value)) {
    const char first = match[2].front();
    const char category = first == '"' || first == '\\' ? 'S' : first == '[' ? 'A' : first == '{' ? 'U' : 'N';
    if (const SensitiveKind* kind = kind_by_name("", match[1], category)) {
      signs |= first_key_sign << (kind - sensitive_kinds().data());
    }
  }
  return signs;
}

std::optional<Suspicion> suspect_sample(std::span<const Signs> sample) {
  const auto count = [&](Signs sign) {
    return std::ranges::count_if(sample, [&](Signs signs) { return (signs & sign) != 0; });
  };
  std::optional<Suspicion> best;
  // A secret outranks the rest, as its class decides what a role may be shown. Then the commonest sign wins.
  std::pair<bool, std::ptrdiff_t> best_rank;
  const auto weigh = [&](Signs sign, double share, std::string_view description, std::string_view class_name) {
    const std::pair rank(class_name == "secret", count(sign));
    if (rank.second == 0 || static_cast<double>(rank.second) < share * static_cast<double>(sample.size())) return;
    if (rank <= best_rank) return;
    best_rank = rank;
    best = {std::to_string(rank.second) + " of " + std::to_string(sample.size()) + " sampled values " +
                std::string(description),
            std::string(class_name)};
  };
  for (Signs sign = 1; const ValueShape& shape : value_shapes) {
    weigh(std::exchange(sign, sign << 1), shape.share, shape.description, shape.class_name);
  }
  // One in ten of any other numbers passes the check.
  if (count(card_sign) >= count(failed_card_sign)) {
    weigh(card_sign, one_of_sample, "hold what looks like a payment card number", "payment");
  }
  for (Signs sign = first_key_sign; const SensitiveKind& kind : sensitive_kinds()) {
    const bool is_grave =
        kind.class_name == "secret" || kind.class_name == "payment" || kind.class_name == "government_id";
    weigh(std::exchange(sign, sign << 1), is_grave ? one_of_sample : some_of_sample,
          "have a JSON key that suggests " + std::string(kind.description), kind.class_name);
  }
  return best;
}

}  // namespace

Signs signs_in(std::string_view value) {
  static const std::vector<const RE2*> patterns = [] {
    std::vector<const RE2*> compiled;
    compiled.reserve(value_shapes.size());
    for (const ValueShape& shape : value_shapes) compiled.push_back(&compile(shape.pattern));
    return compiled;
  }();
  Signs signs = card_signs(value) | key_signs(value);
  for (std::size_t index = 0; index < patterns.size(); ++index) {
    if (contains(value, *patterns[index])) signs |= 1U << index;
  }
  return signs;
}

bool looks_sensitive(std::string_view value) {
  return (signs_in(value) & ~failed_card_sign) != 0;
}

std::optional<Suspicion> suspect(const DescribedColumn& column, std::span<const Signs> sample) {
  std::optional<Suspicion> all;
  const auto add = [&](const std::string& reason, std::string_view class_name) {
    if (!all) all = {"", std::string(class_name)};
    if (class_name == "secret") all->class_name = class_name;
    all->reason += (all->reason.empty() ? "" : "; ") + reason;
  };
  if (const SensitiveKind* kind = kind_by_name(column.table, column.name, column.category)) {
    add("its name suggests " + std::string(kind->description), kind->class_name);
  }
  if (column.base_type == "inet" || column.base_type == "macaddr" || column.base_type == "macaddr8") {
    add("its type holds a network address", "network");
  } else if (const SensitiveKind* kind = kind_by_name("", column.domain, column.category)) {
    add("its type suggests " + std::string(kind->description), kind->class_name);
  }
  if (const auto sampled = suspect_sample(sample)) add(sampled->reason, sampled->class_name);
  return all;
}

}  // namespace copilot_guard::text
