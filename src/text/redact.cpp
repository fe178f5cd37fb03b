#include "text/redact.hpp"

#include <algorithm>
#include <cstring>

#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

// How the name of a secret ends. A bare "key" is as often a primary key, and "pass" the end of "bypass".
const std::string& secret_name() {
  static const std::string& name = *new std::string(
      R"((?:(?:passwords?|passwd|passphrase|passcode|pwd|secrets?|token|credentials?|(?:\b|_)(?:pass|pw)|)"
      R"((?:api|access|account|secret|private|signing|encryption|master|licen[cs]e|subscription|auth|app|client|)"
      R"(service|session|functions)[_ .-]?keys?)(?:[_-]?(?:hash|base|data|value))?)"
      R"((?:[_-]?(?:\d\d?|prod|production|live|staging|dev|test|old|new|primary|secondary))?))");
  return name;
}

// A closing quote is optional: a message may have been cut short.
constexpr const char* quoted = R"re('((?:[^'\\]|\\.|'')*)'?|"((?:[^"\\]|\\.|"")*)"?)re";

// Everything is looked for in the original text, so that hiding one secret never splits and spares another.
class Redaction {
 public:
  explicit Redaction(std::string_view text) : text_(text), searched_(text), hidden_(text.size()) {
    // A byte that is not UTF-8 would stop a pattern in the middle of a password.
    std::replace_if(
        searched_.begin(), searched_.end(), [](char byte) { return !U8_IS_SINGLE(byte); }, '~');
  }

  void hide_url_passwords() {
    // People paste passwords with a bare @, / or #, so the last @ that could start a host ends the password.
    // The first branch steps over a port, as in https://host:8080/?to=a@b.
    static const RE2& credentials = compile(R"(://[^\s:/?#\[]*:(?:\d{1,5}[/?#,;"')>]|([^\s@]*(?:@[^\s@?"<>,]*)*)))");
    for_each_match<1>(credentials, searched_, [&](const Match<1>& match) {
      if (const std::size_t end = match[1].rfind('@'); end != std::string_view::npos) hide(match[1].substr(0, end));
    });
  }

  void hide_assignments() {
    const std::string& key = secret_name();
    static const RE2& in_url = compile("(?i)[?&](?:[\\w-]*(?:" + key + R"(|signature)|key|sig)=([^\s&]+))");
    static const std::string braced = R"(\{((?:[^}]|\}\})*)\}?)";
    static const std::string name = "[\\w-]*" + key + R"([ \t]*(?:=>|:?=)[ \t]*)";
    // ODBC and .NET end a bare value at a semicolon, and libpq at a space.
    static const RE2& after_semicolon = compile("(?i);" + name + R"(([^\s;'"{][^;\n]*))");
    static const RE2& assigned = compile(R"((?is)(?:^|[^?&;\w-]))" + name + "(?:" + quoted + "|" + braced +
                                         R"(|((?:[^\s\\]|\\.?)+))|;)" + name + "(?:" + quoted + "|" + braced + ")");
    static const RE2& in_json = compile("(?is)" + key + R"(["']\]?\s*(?::|=>?)\s*(?:)" + quoted + R"(|(\d+)))");
    static const RE2& in_escaped_json = compile("(?i)" + key + R"(\\"\s*:\s*\\"((?:[^"\\]|\\[^"])*))");
    static const RE2& in_xml = compile("(?i)<[\\w:-]*" + key + ">([^<]+)</");
    static const RE2& option = compile(R"((?is)(?:^|\s)--[\w-]*)" + key + " +(?:" + quoted + R"(|([^\s-]\S*)))");
    static const RE2& login = compile(R"((?:^|\s)(?:-u|--user)[ =]["']?[^\s:"']+:([^\s"']+))");
    static const RE2& in_sql = compile(R"((?is)\bpassword\s+E?'((?:[^']|'')*)'?)");
    hide_groups<1>(in_url);
    hide_groups<1>(after_semicolon);
    hide_groups<7>(assigned);
    hide_groups<3>(in_json);
    hide_groups<1>(in_escaped_json);
    hide_groups<1>(in_xml);
    hide_groups<3>(option);
    hide_groups<1>(login);
    hide_groups<1>(in_sql);
  }

  // "name: value", as in headers and YAML. A name that starts its line owns the rest of it, and in prose one word.
  void hide_fields() {
    // The tildes are a byte order mark.
    static const std::string start = R"((?ims)^(?:~~~)?[ \t<>*#-]*[\w.-]*)" + secret_name() + R"([ \t]*:[ \t]*)";
    static const RE2& whole_line = compile(start + R"(([^\s:'"|>](?:[ \t]*[^\s#]|#)*))");
    // The slash spares the host of https://token:x@host, and the second colon a cast.
    static const RE2& in_prose =
        compile(R"((?is)(?:^|[^\w/.-])[\w.-]*)" + secret_name() + R"([*`]*[ \t]*:(?:\*\*)?[ \t]*(?:)" + quoted +
                R"(|([^\s:|>](?:[,;}'"]*[^\s,;}'"])*)))");
    static const RE2& opens_block = compile(R"((?im)^([ \t-]*)[\w.-]*)" + secret_name() +
                                            R"([ \t]*:[ \t]*(?:[!&]\S+[ \t]*)?(?:[|>][\d+-]*)?[ \t\r]*$)");
    static const RE2& cookies = compile(R"((?i)\bcookie["']?:[ \t]*["']?([\w.-]+=[^\r\n']*))");
    hide_groups<1>(whole_line);
    hide_groups<3>(in_prose);
    hide_groups<1>(cookies);
    Match<1> match;
    for (std::size_t at = 0; find<1>(opens_block, searched_, at, match);) {
      at = hide_indented_lines(end_of(match[0], searched_), match[1].size());
    }
  }

  // Where the name and the value are not side by side, or the value is several.
  void hide_structures() {
    static const RE2& in_brackets = compile("(?i)" + secret_name() + R"(["']\s*:\s*(\[[^\]]*\]?|\{[^}]*\}?))");
    static const RE2& name_and_value =
        compile(R"((?is)\b(?:name|key)["']?\s*[:=]\s*["']?[\w.-]*)" + secret_name() +
                R"(["']?[\s,]+["']?value["']?[ \t]*[:=][ \t]*(?:)" + quoted + R"(|([^\r\n]+)))");
    // The length tells STRIPE_KEY from SORT_KEY.
    static const RE2& variable = compile(R"([A-Z\d]_KEY[ \t]*[:=][ \t]*["']?([\w+/=.-]{16,}))");
    hide_groups<1>(in_brackets);
    hide_groups<3>(name_and_value);
    hide_groups<1>(variable);
  }

  // What providers issue with a fixed prefix, wherever it stands.
  void hide_known_shapes() {
    static const RE2& prefixed = compile(
        R"(\b((?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|hf_|npm_|gsk_|do[opr]_v1_|shp(?:at|ss|ca|pa)_|)"
        R"(sb_secret_|sbp_|dapi)[A-Za-z0-9]{16}\w*|)"
        R"((?:sk-(?:proj|ant|svcacct|admin|or)-|glpat-|xox[abeprs]-|xapp-|GOCSPX-|pypi-AgE|AIza|AGE-SECRET-KEY-1)[\w-]{16,}|)"
        R"((?:sk|xai|pplx)-[A-Za-z0-9]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|(?:ya29|hv[sb]|SG)\.[\w-]{20}[\w.-]*))");
    static const RE2& web_token = compile(R"(\b(eyJ[\w-]{8,}\.[\w-]{2,}(?:\.[\w-]+)*))");
    static const RE2& web_hook =
        compile(R"((?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+))");
    static const RE2& password_hash =
        compile(R"(((?:\$(?:2[abxy]|argon2[id]+|scrypt|[156y])|SCRAM-SHA-256|pbkdf2_sha\d+)\$[\w$./+=,:]{20,}))");
    static const RE2& private_key = compile(R"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:[^-]|-[^-])+))");
    for (const RE2* shape : {&prefixed, &web_token, &web_hook, &password_hash, &private_key}) hide_groups<1>(*shape);
  }

  void hide_tokens() {
    static const RE2& header =
        compile(R"((?i)authorization["']?\s*[:=]\s*["']?(?:(?:digest|oauth|aws4-hmac-sha256) +([^\r\n]+)|)"
                R"((?:bearer|basic|token|bot|(?:api-?)?key|negotiate|ntlm)\s+([^\s"',;]+)|([^\s"',;]{16,})))");
    static const RE2& bearer = compile(R"((?i)\bbearer\s+([\w~+/=-]+(?:[.:|][\w~+/=-]+)*))");
    static const RE2& word = compile("^[A-Z]?[a-z]{1,15}$");  // "the bearer of this card"
    hide_groups<3>(header);
    for_each_match<1>(bearer, searched_, [&](const Match<1>& match) {
      if (!contains(match[1], word)) hide(match[1]);
    });
  }

  void hide_value(std::string_view secret) {
    if (secret.empty()) return;
    for (std::size_t at = 0; at < text_.size(); at += secret.size()) {
      // Unlike string_view::find, memmem is linear.
      const void* found = memmem(text_.data() + at, text_.size() - at, secret.data(), secret.size());
      if (found == nullptr) return;
      at = static_cast<const char*>(found) - text_.data();
      std::fill_n(hidden_.begin() + at, secret.size(), true);
    }
  }

  std::string result() const {
    std::string redacted;
    for (std::size_t at = 0; at < text_.size(); ++at) {
      if (!hidden_[at]) {
        redacted += text_[at];
      } else if (at == 0 || !hidden_[at - 1]) {
        redacted += redaction_mark;
      }
    }
    return redacted;
  }

 private:
  void hide(std::string_view part) {
    if (!part.empty()) std::fill_n(hidden_.begin() + start_of(part, searched_), part.size(), true);
  }

  // Hides the lines after `line_end` that are indented by more than `depth`, and returns where they end. A list's
  // items may stand at their name's own depth, and count as indented past the dash.
  std::size_t hide_indented_lines(std::size_t line_end, std::size_t depth) {
    const std::string_view text = searched_;
    std::size_t first = std::string_view::npos;
    while (line_end < text.size()) {
      const std::size_t content = text.find_first_not_of(" \t\r\n", line_end);
      if (content == std::string_view::npos) break;
      const std::size_t dash = text.substr(content).starts_with("- ") ? 1 : 0;
      if (content + dash - text.rfind('\n', content) - 1 <= depth) break;
      first = std::min(first, content);
      line_end = std::min(text.find('\n', content), text.size());
    }
    if (first < line_end) hide(text.substr(first, line_end - first - (text[line_end - 1] == '\r' ? 1 : 0)));
    return line_end;
  }

  template <std::size_t Groups>
  void hide_groups(const RE2& pattern) {
    for_each_match<Groups>(pattern, searched_, [&](const Match<Groups>& match) {
      for (std::size_t group = 1; group <= Groups; ++group) hide(match[group]);
    });
  }

  std::string_view text_;
  std::string searched_;
  std::vector<bool> hidden_;
};

}  // namespace

std::string redact(std::string_view utf8, const std::vector<std::string>& secrets) {
  Redaction redaction(utf8);
  redaction.hide_url_passwords();
  redaction.hide_assignments();
  redaction.hide_fields();
  redaction.hide_structures();
  redaction.hide_known_shapes();
  redaction.hide_tokens();
  for (const std::string& secret : secrets) redaction.hide_value(secret);
  return redaction.result();
}

}  // namespace copilot_guard::text
