#include "text/claims.hpp"

#include <algorithm>
#include <cmath>

#include "text/pattern.hpp"

namespace copilot_guard::text {
namespace {

using Kind = Cell::Kind;

// How many pointers count on each side of a figure, and in how many columns a text or number is looked for.
constexpr std::size_t reach = 8;
constexpr std::size_t max_columns = 4;

// Words that point at rows.
struct Pointer {
  std::size_t start = 0;
  std::size_t end = 0;
  Subject subject;
  bool is_name = false;
};

// The texts of the result that the most words from `first` on spell, and how many words those are.
std::pair<const std::vector<std::uint32_t>*, std::size_t> longest_name(std::span<const Word> words,
                                                                       const ResultCells& result) {
  std::pair<const std::vector<std::uint32_t>*, std::size_t> longest{nullptr, 0};
  std::string key;
  for (std::size_t count = 1; count <= std::min(words.size(), ResultCells::max_name_words); ++count) {
    key.append(words[count - 1].folded).append(" ");
    const auto found = result.names.lower_bound(key);
    if (found == result.names.end() || !found->first.starts_with(key)) break;
    if (found->first == key) longest = {&found->second, count};
  }
  return longest;
}

std::vector<Pointer> find_names(std::string_view text, std::span<const Word> words, const ResultCells& result,
                                const Locale& locale, const std::function<void()>& check_interrupts) {
  std::vector<Pointer> pointers;
  for (std::size_t at = 0; at < words.size();) {
    check_interrupts();
    const std::size_t start = start_of(words[at].written, text);
    if (const auto month = locale.months.at_start_of(words[at].written); month.size > 0) {
      pointers.push_back({start, start + month.size, {Kind::month, month.value, month.value}, false});
    }
    const auto [texts, count] = longest_name(words.subspan(at), result);
    at += std::max<std::size_t>(count, 1);
    if (count == 0) continue;
    const std::size_t end = end_of(words[at - 1].written, text);
    const std::string_view written = text.substr(start, end - start);
    for (const std::uint32_t index : std::span(*texts).first(std::min(texts->size(), max_columns))) {
      // "us" is not the country US, and "A" may be a grade or an article.
      if (written.size() < 3 && !result.texts[index].starts_with(written)) continue;
      const auto number = static_cast<Number>(index);
      const Cell& first = result.cells[result.between(Kind::text, number, number)[0]];
      const bool is_name =
          written != "A" && written != "a" && written != "I" && !result.columns[first.column].is_bare_list;
      pointers.push_back({start, end, {Kind::text, number, number, first.column}, is_name});
    }
  }
  return pointers;
}

// "Order 412" and "in 2024" point at rows too.
std::vector<Subject> subjects_of(const Figure& figure, const ResultCells& result) {
  std::vector<Subject> subjects;
  const auto add = [&](Kind kind, Number low, Number high) {
    if (!result.between(kind, low, high).empty()) subjects.push_back({kind, low, high});
  };
  for (const Date& date : figure.dates) add(Kind::date, date.number(), date.number() + (date.day == 0 ? 31 : 0));
  if (figure.is_percentage || figure.quantities.empty() || !std::isfinite(figure.quantities[0].value)) return subjects;
  const Number value = figure.quantities[0].value;
  add(Kind::year, value, value);
  const auto cells = result.between(Kind::number, value, value);
  const auto column_of = [&](std::uint32_t index) { return result.cells[index].column; };
  auto cell = cells.begin();
  for (std::size_t columns = 0; columns < max_columns && cell != cells.end(); ++columns) {
    subjects.push_back({Kind::number, value, value, column_of(*cell)});
    cell = std::ranges::upper_bound(cells, column_of(*cell), {}, column_of);
  }
  return subjects;
}

// Where each sentence ends. A point inside a name or a figure, as in "Acme Inc. Ltd" or "15. März", ends none.
std::vector<std::size_t> sentence_ends(std::string_view text, const std::vector<bool>& is_inside) {
  static const RE2& stop = compile(R"(\n|; |。|[.!?] [^\p{Ll}])");
  std::vector<std::size_t> ends;
  for_each_match<0>(stop, text, [&](const Match<0>& match) {
    if (!is_inside[start_of(match[0], text)]) ends.push_back(start_of(match[0], text) + 1);
  });
  ends.push_back(text.size());
  return ends;
}

class ClaimReader {
 public:
  ClaimReader(std::string_view text, const ResultCells& result, const Locale& locale,
              const std::function<void()>& check_interrupts)
      : text_(text),
        result_(result),
        words_(words_of(text)),
        pointers_(find_names(text, words_, result, locale, check_interrupts)),
        is_inside_(text.size()) {
    for (const Pointer& pointer : pointers_) mark(pointer.start, pointer.is_name ? pointer.end : pointer.start);
    read_figures(text, locale, [&](const Figure& figure) {
      check_interrupts();
      if (!is_part_of_name(figure)) figures_.push_back(figure);
    });
    for (const Figure& figure : figures_) mark(start_of(figure.text, text), end_of(figure.text, text));
  }

  void read(const std::vector<Subject>& asked_about, const std::function<void(const Claim&)>& visit) const {
    static const RE2& totals = compile(
        R"((?i)\b(?:totals?|sum|average|mean|overall|combined|(?:al)?together|in all|count|number of|there (?:are|were))\b)");
    std::size_t start = 0;
    auto word = words_.begin();
    auto figure = figures_.begin();
    for (const std::size_t end : sentence_ends(text_, is_inside_)) {
      std::set<std::string_view> stems;
      for (; word != words_.end() && start_of(word->written, text_) < end; ++word) stems.insert(stem_of(word->folded));
      const auto first = figure;
      while (figure != figures_.end() && start_of(figure->text, text_) < end) ++figure;
      const Sentence sentence{start, end, {first, figure}};
      const bool is_total = first != figure && contains(text_.substr(start, end - start), totals);
      for (std::size_t index = 0; index < sentence.figures.size(); ++index) {
        Claim claim = claim_of(sentence, index);
        claim.hinted.insert(claim.hinted.end(), asked_about.begin(), asked_about.end());
        claim.is_total = is_total;
        claim.is_of_all = stems.contains("all") || stems.contains("total");
        claim.stems = &stems;
        // In "shop 8", the 8 is more likely a shop than a price.
        std::stable_partition(claim.hinted.begin(), claim.hinted.end(), [&](const Subject& subject) {
          return subject.column && claim.names(&result_.columns[*subject.column]);
        });
        visit(claim);
      }
      start = end;
    }
  }

 private:
  struct Sentence {
    std::size_t start;
    std::size_t end;
    std::span<const Figure> figures;
  };

  void mark(std::size_t start, std::size_t end) { std::fill_n(is_inside_.begin() + start, end - start, true); }

  // "Product 1" is no part of "Product 1.5", and a name must have more to it than the figure.
  bool is_part_of_name(const Figure& figure) const {
    const std::size_t start = start_of(figure.text, text_);
    const auto after = std::ranges::upper_bound(pointers_, start, {}, &Pointer::start);
    if (after == pointers_.begin()) return false;
    const Pointer& name = *std::prev(after);
    return name.subject.kind == Kind::text && end_of(figure.text, text_) <= name.end &&
           result_.texts[static_cast<std::size_t>(name.subject.low)].size() < 200 &&
           result_.texts[static_cast<std::size_t>(name.subject.low)].find(figure.text) != std::string::npos;
  }

  // As in "order 412" or "shipped 2024-03-15".
  bool follows_its_column(const Figure& figure, const Subject& subject) const {
    const std::size_t start = start_of(figure.text, text_);
    const auto after =
        std::ranges::lower_bound(words_, start, {}, [&](const Word& word) { return start_of(word.written, text_); });
    if (after == words_.begin()) return false;
    const Word& before = *std::prev(after);
    const std::string_view gap = text_.substr(0, start).substr(std::min(start, end_of(before.written, text_)));
    const Cell& first = result_.cells[result_.between(subject.kind, subject.low, subject.high)[0]];
    const ResultColumn& column = result_.columns[subject.column.value_or(first.column)];
    return (gap == " " || gap == " #") && std::ranges::count(column.stems, stem_of(before.folded)) > 0;
  }

  void add_pointers(const Sentence& sentence, std::size_t index, Claim& claim) const {
    const std::size_t start = start_of(claim.figure.text, text_);
    const std::size_t previous = index == 0 ? sentence.start : end_of(sentence.figures[index - 1].text, text_);
    const std::size_t next = std::ranges::lower_bound(pointers_, start, {}, &Pointer::start) - pointers_.begin();
    for (std::size_t distance = 0; distance < reach; ++distance) {
      // An index below zero wraps, and is past the end too.
      for (const std::size_t place : {next - 1 - distance, next + distance}) {
        if (place >= pointers_.size()) continue;
        const Pointer& pointer = pointers_[place];
        const bool is_own_month = place >= next && pointer.start < end_of(claim.figure.text, text_);
        if (is_own_month || pointer.start < sentence.start || pointer.start >= sentence.end) continue;
        (pointer.is_name ? claim.named : claim.hinted).push_back(pointer.subject);
        claim.is_about_named |=
            pointer.is_name && (sentence.figures.size() == 1 || (pointer.start >= previous && place < next));
      }
    }
    // "Bikes led. They made ..."
    if (claim.named.empty() && next > 0) claim.hinted.push_back(pointers_[next - 1].subject);
  }

  // A date names its rows, and so does any figure after its column's name. But in "order 7 and order 8", or "from May 1
  // to May 9", neither is about the other.
  void add_other_figures(const Sentence& sentence, std::size_t index, Claim& claim) const {
    const bool is_key = std::ranges::any_of(subjects_of(claim.figure, result_),
                                            [&](const Subject& own) { return follows_its_column(claim.figure, own); });
    for (const std::size_t place : {index - 1, index + 1, index - 2, index + 2}) {
      if (place >= sentence.figures.size()) continue;
      for (const Subject& subject : subjects_of(sentence.figures[place], result_)) {
        const bool is_name = !is_key && (follows_its_column(sentence.figures[place], subject) ||
                                         (subject.kind == Kind::date && claim.figure.dates.empty()));
        (is_name ? claim.named : claim.hinted).push_back(subject);
        claim.is_about_named |= is_name && place + 1 == index;
      }
    }
  }

  Claim claim_of(const Sentence& sentence, std::size_t index) const {
    static const RE2& plural = compile(R"((?: [a-z]+)? (?:[a-z]{2,}[^aisu\W]s|people)\b| of\b)");
    Claim claim{sentence.figures[index]};
    add_pointers(sentence, index, claim);
    add_other_figures(sentence, index, claim);
    Match<0> match;
    claim.is_count = find<0>(plural, text_.substr(end_of(claim.figure.text, text_), 40), 0, match, RE2::ANCHOR_START);
    return claim;
  }

  std::string_view text_;
  const ResultCells& result_;
  std::vector<Word> words_;
  std::vector<Pointer> pointers_;  // in their order
  std::vector<bool> is_inside_;
  std::vector<Figure> figures_;
};

}  // namespace

bool Claim::names(const ResultColumn* column) const {
  return column != nullptr && std::ranges::any_of(column->stems, [&](const std::string& stem) {
           return (stem.size() > 2 || column->stems.size() == 1) && stems->contains(stem);
         });
}

void read_claims(std::string_view summary, std::string_view context, const ResultCells& result, const Locale& locale,
                 const std::function<void()>& check_interrupts, const std::function<void(const Claim&)>& visit) {
  std::vector<Subject> asked_about;
  for (const Pointer& pointer : find_names(context, words_of(context), result, locale, check_interrupts)) {
    if (asked_about.size() < reach) asked_about.push_back(pointer.subject);
  }
  ClaimReader(summary, result, locale, check_interrupts).read(asked_about, visit);
}

}  // namespace copilot_guard::text
