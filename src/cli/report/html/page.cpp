// Fills the page's template. It escapes each value for the place where it stands, so no code here writes markup.
#include <ctemplate/template.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <nlohmann/json.hpp>

#include "cli/escape.hpp"
#include "cli/report/html/parts.hpp"

namespace copilot_guard::cli {
namespace {

constexpr const char* page_template =
#include "cli/report/html/page.html.inc"
    ;
constexpr const char* page_style =
#include "cli/report/html/style.css.inc"
    ;
constexpr std::string_view page_script =
#include "cli/report/html/script.js.inc"
    ;

// The page's content security policy lets this one script run.
std::string script_hash() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(page_script.data()), page_script.size(), digest.data());
  std::array<unsigned char, 2 * digest.size()> base64{};
  EVP_EncodeBlock(base64.data(), digest.data(), digest.size());
  return reinterpret_cast<const char*>(base64.data());
}

// An object is a section, and so is each element of an array. Member x also shows has_x, or no_x if it is empty.
void fill_dictionary(ctemplate::TemplateDictionary& dictionary, const Json& object) {
  for (const auto& [key, value] : object.items()) {
    dictionary.ShowSection((is_truthy(value) ? "has_" : "no_") + key);
    if (value.is_object()) {
      fill_dictionary(*dictionary.AddSectionDictionary(key), value);
    } else if (value.is_array()) {
      for (const Json& element : value) fill_dictionary(*dictionary.AddSectionDictionary(key), element);
    } else if (value.is_number_integer()) {
      dictionary.SetValue(key, with_commas(value));
    } else if (value.is_number()) {
      dictionary.SetValue(key, fmt::format("{:.1f}", value.get<double>()));
    } else {
      dictionary.SetValue(key, value.is_string() ? terminal_text(value.get_ref<const std::string&>()) : "");
    }
  }
}

void complete_survey(Json& survey) {
  survey["attention"] = attention_of(survey);
  survey["drawings"] = drawings_of(survey);
  survey["restrictions"] = survey["flows"].size();
  survey["role_count"] = survey["roles"].size();
  survey["charts"] = charts_of(survey["usage"]);
  survey["is_new"] = survey["roles"].empty();
  survey.erase("flows");
  for (Json& role : survey["roles"]) role.erase("at_labels");
  Json& usage = survey["usage"];
  for (const char* list : {"by_rule", "by_column", "by_end_user", "changes"}) survey[list] = usage["lists"][list];
  for (const auto& [action, title] :
       {std::pair("observed", "What observe mode would have refused"), std::pair("refused", "What was refused")}) {
    if (const Json& list = usage["lists"][action]; !list.is_null()) {
      survey["statement_lists"].emplace_back(list)["title"] = title;
    }
  }
  usage.erase("lists");
  usage.erase("bars");
  survey.update(usage);
  survey.erase("usage");
}

}  // namespace

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string render_page(Json survey) {
  if (survey.contains("usage")) {
    complete_survey(survey);
  } else {
    survey["is_new"] = true;
  }
  survey.update(survey["server"]);
  survey.erase("server");
  ctemplate::TemplateDictionary dictionary("report");
  fill_dictionary(dictionary, survey);
  dictionary.SetValue("style", page_style);
  dictionary.SetValue("script", std::string(page_script));
  dictionary.SetValue("script_hash", script_hash());
  ctemplate::TemplateCache templates;
  std::string page;
  if (!templates.StringToTemplateCache("page", page_template, ctemplate::STRIP_BLANK_LINES) ||
      !templates.ExpandWithData("page", ctemplate::STRIP_BLANK_LINES, &dictionary, nullptr, &page)) {
    throw std::logic_error("the report's template is not valid");
  }
  return page;
}

}  // namespace copilot_guard::cli
