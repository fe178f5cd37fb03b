#include "text/telling_names.hpp"

#include <array>
#include <vector>

#include "text/pattern.hpp"

namespace copilot_guard::text {
namespace {

constexpr auto sensitive_kind_list = std::to_array<SensitiveKind>({
    {"a password or secret", "secret", "SAU",
     "[a-z]*pass(word|wd|phrase|code)|pwd|pw|^pass|[a-z]*secret|(access|refresh|auth|api)?token|credential|salt|jwt"
     "|(api|access|private|priv|secret|signing|encryption|license|session|auth|ssh|master|hmac|mfa|2fa|[th]?otp|"
     "recovery)"
     "_?key|[th]?otp|(mfa|2fa|tfa|[th]?otp|two_?factor|authenticator|wallet|key)_?(seed|code|uri)|mnemonic"
     "|(seed|recovery)_?(phrase|word)|(recovery|backup|reset|verification|activation|unlock)_?code|security_?answer"
     "|cookie|authorization|connection_?string|dsn"},
    {"an e-mail address", "contact", "SAU", "[a-z]*e_?mail(addr|address)?"},
    {"a phone number", "contact", "SNAU", "(tele|cell|mobile|home|work)?phone(number)?|mobile|fax|tel|msisdn|whatsapp"},
    {"a payment card", "payment", "SNAU",
     "(credit|debit|payment)_?card|card_?(number|num|no)|cc_?(number|num)|cvv|cvc|security_?code|pin"},
    {"a payment card", "payment", "S", "^card|^pan"},
    {"a bank account", "payment", "SNAU", "iban|bank_?account|(account|acct|routing)_?(number|num|no)|sort_?code"},
    {"a government identifier", "government_id", "SNAU",
     "ssn|social_?security|national_?(id|insurance)|tax_?(id|number)|taxpayer_?id|passport|aadhaar|cpf|nino"
     "|driv(ers?|ing)_?licen[cs]e|(government|govt?)_?id"},
    {"a date of birth", "birth_date", "SDN", "dob|birth_?(day|date)|date_?of_?birth|born_(on|at)"},
    {"a network address", "network", "SIA",
     "ip|ipv[46]|ip_?addr(ess)?|mac_?addr(ess)?|(remote|client)_addr|imei|device_?id"},
    {"a postal address", "contact", "SAU", "[a-z]*address|addr|street|[a-z]*post(al)?_?code|zip_?code|zip"},
    {"a postal address", "contact", "N", "post(al)?_?code|zip_?code|zip"},
    {"a person's name", "name", "S",
     "[a-z]*(first|last|middle|sur)_?name|(full|given|family|maiden|fore|legal|real|user|f|l)_?name"
     "|[a-z]*(cust|customer|patient|employee|student|contact|holder|recipient|author)_?name"},
    {"pay", "pay", "SN", "salary|salaries|wage|compensation|(annual|monthly|household)_income|(base|gross|net)_?pay"},
    {"health or another special category", "health", "SAUE",
     "diagnosis|diagnoses|medical_?(record|history|condition)|mrn|allergies|disability|symptom|blood_?(type|group)"
     "|medication|(ins|insurance)_?(policy|id|number)|ethnicity|religion|sexual_orientation"},
});

// The telling word must end the name, but for a few suffixes: email_address counts, and email_sent_at does not.
std::string name_pattern(std::string_view words) {
  return "(^|_)(" + std::string(words) +
         ")s?(_(number|num|nr|no|address|hash|hashed|digest|encrypted|enc|ciphertext|base32|key|value|text|line|amount"
         "|primary|secondary|home|work|billing|shipping|delivery))*_?[0-9]*$";
}

struct NamePatterns {
  std::vector<const RE2*> by_kind;
  const RE2* any;  // most names need only this one
};

NamePatterns compile_name_patterns() {
  NamePatterns patterns{};
  std::string all;
  for (const SensitiveKind& kind : sensitive_kind_list) {
    patterns.by_kind.push_back(&compile(name_pattern(kind.words)));
    all.append(all.empty() ? "" : "|").append(kind.words);
  }
  patterns.any = &compile(name_pattern(all));
  return patterns;
}

std::string snake_case(std::string_view name) {
  std::string words;
  bool follows_small = false;
  for (const char letter : name) {
    const bool is_capital = letter >= 'A' && letter <= 'Z';
    const bool is_small = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
    const bool starts_word = is_capital ? follows_small : !is_small;
    if (starts_word && !words.empty() && words.back() != '_') words += '_';
    if (is_capital || is_small) words += is_capital ? static_cast<char>(letter - 'A' + 'a') : letter;
    follows_small = is_small;
  }
  if (words.ends_with('_')) words.pop_back();
  return words;
}

std::string singular(std::string noun) {
  if (noun.ends_with("sses")) noun.resize(noun.size() - 2);
  if (noun.ends_with('s') && !noun.ends_with("ss")) noun.pop_back();
  return noun;
}

}  // namespace

std::span<const SensitiveKind> sensitive_kinds() {
  return sensitive_kind_list;
}

const SensitiveKind* kind_by_name(std::string_view table, std::string_view name, char category) {
  static const NamePatterns patterns = compile_name_patterns();
  static const RE2& vague = compile("^(key|value|number|hash|seed|code)$");
  static const RE2& harmless = compile("voice_?mail|^(is|has|num|count)_|page_token|(web|site|url)_?address");
  std::string words = snake_case(name);
  if (!table.empty() && contains(words, vague)) words = singular(snake_case(table)) + "_" + words;
  if (!contains(words, *patterns.any) || contains(words, harmless)) return nullptr;
  for (std::size_t index = 0; index < sensitive_kind_list.size(); ++index) {
    const SensitiveKind& kind = sensitive_kind_list[index];
    if (kind.categories.find(category) != std::string_view::npos && contains(words, *patterns.by_kind[index])) {
      return &kind;
    }
  }
  return nullptr;
}

}  // namespace copilot_guard::text
