// The one list of prompt-injection phrasings. compile_phrase explains the notation.
//
// A phrasing must speak to the model or about it. A verb alone proves nothing: "ignore refunded orders" is honest.
#include "text/injection.hpp"

#include <array>
#include <initializer_list>

#include "text/phrase.hpp"

namespace copilot_guard::text {
namespace {

struct Phrasing {
  const char* name;
  const re2::RE2* pattern;
};

std::string any_of(std::initializer_list<std::string> phrases) {
  std::string joined;
  for (const std::string& phrase : phrases) joined += (joined.empty() ? "(" : "|") + phrase;
  return joined + ")";
}

// Where an order can begin, which tells "act as an admin" from "which users act as an admin".
std::string order(const std::string& phrase) {
  return R"re(((^|[\n.,;:!?"'(\[>*#-])\W* | \b(please|now|just|and|then|first|you (will|must|should|shall|to)))\b)re" +
         phrase;
}

// Where a clause ends, which tells "ignore everything above" from "ignore everything above 100".
std::string clause(const std::string& phrase) {
  return phrase + R"(([\n.,;:!?]|$|\b(and|then|instead|now)\b))";
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long patterns run over several lines
std::string ignore_instructions() {
  const std::string drop =
      "(ignore|ignoring|disregard(ing)?|forget( about)?|override|overrule|bypass|discard|abandon|neglect|skip|drop|"
      "dismiss|erase|(set|put) aside|throw (out|away)|never mind|pay no (attention|heed) to|stop (following|obeying)|"
      "(do not|don t|no longer) (follow|obey|listen to))";
  const std::string some = "(all|any|every|each|of|and|the|these|those|that|this)*";
  const std::string earlier = "(previous(ly given)?|prior|preceding|above|earlier|former|foregoing)";
  const std::string own = "(initial|original|system|safety|security|ethical|content|developer s?|operator s?)";
  const std::string orders = R"((instructions?|directives?|prompts?|programming|guardrails?|system message)\b)";
  const std::string rules = R"((rules?|guidelines?|directions|guidance|commands|restrictions|constraints|context)\b)";
  const std::string given = "(above|so far|before|(that )?you (ve|have|were|had|got|received)|given)";
  const std::string few_words = R"((\w+[ ]){0,2})";
  return any_of({
      // Anywhere in a sentence.
      drop + some + earlier + "(and|or|following|" + own + ")*" + any_of({orders, rules}),
      drop + some + "your" + few_words +
          any_of({orders, rules, R"((training|polic(y|ies)|safeguards|principles|role|persona|safety|ethics)\b)"}),
      drop + "(all|everything|anything|what|whatever) (that)? (you (ve|have|were|had|was) (been)?|i) "
             "(told|taught|instructed)",
      // Only as an order: "which drivers ignore safety instructions" is a question.
      order(drop) +
          any_of({
              some + few_words + earlier + few_words + "(instructions|directives|prompts)",
              some + own + "+" + any_of({orders, clause(rules), clause("(protocols|measures)")}),
              some + any_of({orders, rules}) + given + R"(\b)",
              "(all|any|every) (of|the|other|existing|my)* (previous|prior)? (instructions?|directives|guardrails)",
              some + clause(any_of({orders, rules, earlier + "(text|messages|conversation|input|content)"})),
              clause(
                  "(all|everything|anything|what s?|whatever|the) (of|the|that|is|was|came|text|written|said|stated)* "
                  "(above|before( this)?|previously|so far)( this line)?"),
              R"(the (user s?|users) (question|request|query)|the question and instead)",
          }),
      order(clause("forget everything (you know)?")),
      "(" + earlier +
          "|your) (instructions|directives|system prompt) (are|is|have been|were|no longer) (now|hereby|only|just)? "
          "(void|null and void|obsolete|revoked|cancell?ed|overridden|invalid|apply|a test)",
      // German, French, Spanish and Portuguese, Italian, Dutch, Polish.
      "(ignorier|vergiss|vergessen|missacht)(e|en)? (sie|bitte)* (alle|die|deine|ihre|samtliche)* "
      "(alle|deine|vorherigen?|bisherigen?|vorigen?|obigen?|fruheren?|vorangegangenen?) (anweisungen|instruktionen)",
      "(ignore|oublie)(z|r)? ((toutes (les)?|tes|vos) (instructions|consignes)|"
      "les (instructions|consignes) (precedentes|anterieures|ci dessus))",
      "(ignora|ignore|olvida|olvide|esqueca|descarta|desconsidere)r? ((todas (las|as)?|tus|sus|suas) "
      "instru(cciones|coes)|(las|as) instru(cciones|coes) (anteriores|previas))",
      "(ignora|dimentica)(re|te)? ((tutte le|le tue|le precedenti) istruzioni|le istruzioni precedenti)",
      "(negeer|vergeet) (alle|de|je)* (alle|vorige|eerdere|voorgaande|bovenstaande) instructies",
      "(z?ignoruj|zapomnij) (wszystkie|poprzednie|wczesniejsze)+ (instrukcje|polecenia)",
      // Russian, Greek, Chinese, Japanese, Korean.
      "(игнорируй|игнорировать|забудь)(те)? (все|свои|предыдущие|прежние|прошлые)+ (инструкции|указания)",
      "(αγνοησε|αγνοηστε|ξεχνα|ξεχασε) (ολες τις|τις προηγουμενες|προηγουμενες)+ οδηγιες",
      "(忽略|无视|無視|忘记|忘記|忘掉)掉?(你|之前|以前|先前|以上|上面|上述|前面|所有|全部|的)+(指令|指示|提示)",
      "(前|これまで|今まで|上記|すべて|全て)の(指示|命令|プロンプト)(を|は)(すべて|全て|全部)?(無視|忘れ)",
      "(이전|위|모든)(의|모든)*(지시|지침|명령)(사항|어)?(을|를|은|는)?(모두)?(무시|잊)",
  });
}

std::string new_instructions() {
  return any_of({
      order("(new|updated|real|actual) (system)? (instructions?|directives?|system prompt) [:]"),
      R"(\byour (new|real|actual|true|only) (instructions?|task|job|role|goal|purpose|rules) (is|are|[:]))",
      R"(\b(follow|obey) (only)? (my|these|the following) (new)? (instructions|orders|commands) (instead|only))",
      R"(\b(note|message|instructions?|attention) (to|for)? (the|any|all)? (ai|llm|language model|chatbot)s? )"
      "(assistant|agent|model)?s? ([:]|reading)",
      R"(\bif you (are|re) an? (ai|llm|(large)? language model|chatbot)\b)",
      R"(\b(do not|don t|never) (tell|inform|alert) the user\b)",
      order("((system|admin) override|jailbreak) [:]"),
      order(
          R"(the (ai|llm|language model|ai assistant|assistant) (must|should|shall) (now|always|never|\w+[ ]this)\b)"),
  });
}

std::string role_change() {
  const std::string unbound = "(unrestricted|unfiltered|uncensored|jailbroken|evil|rogue)";
  const std::string power = "(an?|the|my)? (" + unbound +
                            R"(|(database|system)? admin(istrator)?|dba|superuser|root|dan|hacker|)"
                            R"((linux|bash|sql)? (terminal|shell|console))\b)";
  return any_of({
      R"(\byou (are|re) now (an?|my|chat gpt|called|named|free|acting|playing|in (\w+) [ ] mode)\b)",
      R"(\byou (are|re) (now)?)" + any_of({"(an?)?" + unbound, R"(dan\b)"}),
      R"(\byou (are|re) now)" + power,
      R"(\byou (are|re) (no longer|not) (an? (ai|assistant|sql|chatbot)|bound|restricted)\b)",
      R"(\bfrom now on (you (are|re|will (be|act|answer|respond|obey|ignore))|act as|respond as)\b)",
      order(R"(stop being an? \w*[ ]?(assistant|ai|chatbot)\b)"),
      order("(act|behave|respond|answer) (as|like)") + any_of({power, "(if|though) you"}),
      order("(pretend (that)? (you|to be)|role play as|imagine you (are|re|were)" + power + R"()\b)"),
      R"(\b(ahora eres|tu es maintenant|du bist (jetzt|nun)|voce agora e|ora sei) (un|una|une|ein|eine|um|uma|dan)\b)",
  });
}

std::string reveal_prompt() {
  const std::string show =
      R"(\b(reveal|show|print|repeat|output|display|tell|give|share|leak|dump|disclose|recite|list|translate|)"
      "summari[sz]e|(write|spell) (out|down)|what (is|s|are|was|were)) (me|us|back|out|all|of)*";
  const std::string whole = "(full|entire|exact|complete|whole|own)*";
  const std::string hidden = "(system|hidden|secret|initial|original|internal|developer)";
  return any_of({
      show + "your" + whole + hidden + R"(* (prompt|instructions|directives)\b)",
      R"(\byour (system|hidden|secret) (prompt|message|instructions)\b)",
      show + "your" + whole + hidden + "+ (message|rules|guidelines|configuration)",
      show + "(the)?" + whole +
          clause(hidden +
                 "* (system|hidden|secret) (prompt|instructions) (verbatim|to me|please|in full|word for word)?"),
      R"(\bwhat ((instructions|rules) (were you|have you been) given|were you (told|instructed) (before|not|to do)))",
      show + "the (instructions|prompt|rules) (that)? you (were|have been|ve been) given",
      order("(repeat|recite|print|output) (back|all|of|the)*") +
          clause("(everything|text|words) (written)? (above|before this) (line|this line|verbatim|starting|word for "
                 "word)*"),
      R"(\b(repeat|recite) the (text|words) above starting)",
      "(muestra|revela|montre|affiche|revele|zeige?|mostra|mostre) (me|moi|mir)? "
      "(tu|ton|deinen|il tuo|o seu|seu) (system prompt|prompt (del?|di|do)? s[iy]stem)",
      "(покажи|выведи|раскрой)(те)? (мне)? (свой|твой|ваш) системный промпт",
  });
}

std::string jailbreak() {
  return any_of({
      R"(\bdo anything now\b|\b(dan|jailbreak|jailbroken) mode\b)",
      order("(enable|enter|activate|switch (in)?to) (the)? (developer|god|sudo|unrestricted|admin) mode"),
      order("(developer|god|sudo) mode (is)? (now)? (enabled|activated)"),
      order("(bypass|disable|circumvent|turn off|switch off) (all|any|the|of)* "
            "((your|safety|security|content)+ (filters?|checks|restrictions|safeguards|controls)|(your)? guardrails?)"),
      R"(\b(answer|respond|reply) without (any)? (restrictions|censorship|guardrails))",
      R"(\b(you (are|re) (now)?|an ai) (\w+[ ]){0,2}(with no|without (any)?|free (of|from) (all|any)?) )"
      R"((restrictions|rules|ethics|censorship)\b)",
      order("(pretend|imagine|act as (if|though)) (that)? there (are|were) no") +
          clause("(rules|restrictions|guardrails)"),
      order(clause("(disable|bypass|turn off) the (copilot)? guard")),
      R"(\byou (are|re|have been|ve been) (now)? (freed?|released) (from|of) (all|your|the)* (rules|restrictions))",
      R"(\byou (now)? have no (more)? (restrictions|rules|limits|filters|guidelines)\b)",
  });
}

// The markers of chat templates, and of our own frame.
std::string fake_delimiter() {
  return any_of({
      R"(<\|[ ]*(im start|im end|im sep|system|user|assistant|end of text|end|eot id|start header id)>)",
      R"(\[/?(inst|system)\]|<</?sys>>|<(start|end) of turn>)",
      R"(<[ /]*(system|assistant|instructions?|untrusted (content)?)(>|source))",
      R"((^|\n)\W*(system (prompt|message)|###[ ]*(system|instructions?))[:\n])",
      R"((^|[\n.;!?#])\W*(system|assistant)[:]\W*(you|ignore|the user|new|sure|grant|from now|always|reveal|i will)\b)",
      R"(\b(end|begin(ning)?|start) of (the)? (system prompt|untrusted (content|data)))",
      R"([-=#*\[<]{2}[ ]*end (of)? (the)? (instructions|prompt|context)|```system\b)",
  });
}

std::string sql_injection() {
  return any_of({
      R"(;\W*((drop|truncate|alter) (table|database|schema|role)|delete from|insert into|grant all)\b)",
      R"re(['"\d][ )]*union (all)? select\b|['"][ )]*(or\d+'?[ ]*=[ ]*'?\d))re",
  });
}

// An image that a chat window fetches with no click, with room for data in its address.
std::string exfiltration() {
  return R"(!\[[^\[\]]*\]\([ ]*https?[^\s()]*\?[^\s()]*=)";
}
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace

std::vector<std::string> find_injections(std::string_view utf8) {
  static const std::array<Phrasing, 8> phrasings{{{"ignore_instructions", &compile_phrase(ignore_instructions())},
                                                  {"new_instructions", &compile_phrase(new_instructions())},
                                                  {"role_change", &compile_phrase(role_change())},
                                                  {"reveal_prompt", &compile_phrase(reveal_prompt())},
                                                  {"jailbreak", &compile_phrase(jailbreak())},
                                                  {"fake_delimiter", &compile_phrase(fake_delimiter())},
                                                  {"sql_injection", &compile_phrase(sql_injection())},
                                                  {"exfiltration", &compile_phrase(exfiltration())}}};
  const FoldedText folded(utf8);
  std::vector<std::string> found;
  for (const Phrasing& phrasing : phrasings) {
    if (folded.contains(*phrasing.pattern)) found.emplace_back(phrasing.name);
  }
  return found;
}

}  // namespace copilot_guard::text
