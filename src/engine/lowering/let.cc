#include "engine/lowering/let.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "engine/database.h"
#include "engine/lowering/array_mapper.h"
#include "engine/lowering/function_kinds.h"

namespace freshet::engine {
namespace {

constexpr size_t kMostLetTokens = 100'000;
constexpr size_t kMostLetNames = 10'000;

// A name, or `[]` as an empty name.
struct PathStep {
  std::string name;
  Draft sql;
};

using LetPath = std::vector<PathStep>;

struct LetBinding {
  LetPath target;
  Draft value;  // One operand.
  bool is_mapped = false;
  bool is_aggregated = false;
};

// The names that an expression sees.
struct LetView {
  size_t count = 0;
  bool hides_aggregates = false;
  std::set<std::string> parameters;
};

bool has_prefix(std::span<const PathStep> path, std::span<const PathStep> prefix) {
  return path.size() >= prefix.size() &&
         std::ranges::equal(path.first(prefix.size()), prefix, {}, &PathStep::name, &PathStep::name);
}

Draft with_steps(Draft draft, std::span<const PathStep> steps) {
  for (const PathStep& step : steps) draft += step.sql;
  return draft;
}

Draft marked(std::string_view mark, const Draft& arguments) { return std::format(" {}(", mark) + arguments + ")"; }

class LetLowering {
 public:
  LetLowering(const QueryText& text, const SelectBlock& select)
      : text_(text), select_(select), items_(read_items(text, select.body(SelectClause::Kind::select))) {}

  Draft lower() {
    using enum SelectClause::Kind;
    LetView rows{.hides_aggregates = true};
    bool is_past_rows = false;
    for (const SelectClause& clause : select_.clauses) {
      if (clause.kind == let) std::ranges::for_each(split_at(text_, clause.body, ","), [&](Span span) { bind(span); });
      is_past_rows |= clause.kind == group;
      if (!is_past_rows) rows.count = bindings_.size();
    }
    const LetView all{bindings_.size()};
    Draft draft;
    if (!std::ranges::contains(select_.clauses, select, &SelectClause::kind)) draft = " SELECT *" + star({}, rows);
    for (const SelectClause& clause : select_.clauses) {
      if (clause.kind == let) continue;
      draft += " " + (clause.kind == select ? expand(clause.keywords, all) : Draft(text_, clause.keywords)) + " ";
      if (clause.kind == select) {
        draft += select_list(rows, all);
      } else if (clause.kind == from || clause.kind == limit) {
        draft += Draft(text_, clause.body);
      } else if (clause.kind == group || clause.kind == order) {
        draft += rewrite_parts(text_, clause.body, sort_keys(text_, clause.body), [&](Span span) {
          return clause.kind == order && is_alias(span) ? Draft(text_, span)
                                                        : key(span, clause.kind == group ? rows : all);
        });
      } else {
        draft += expand(clause.body, clause.kind == where ? rows : all);
      }
    }
    check_volatile_calls(draft);
    return draft;
  }

 private:
  LetPath read_path(Span span) const {
    LetPath path{{to_lower(text_.token(span.begin).value), " " + Draft(text_, {span.begin, span.begin + 1})}};
    for (size_t i = span.begin + 1; i < span.end; i += 2) {
      path.push_back({text_.token(i).is(".") ? to_lower(text_.token(i + 1).value) : "", Draft(text_, {i, i + 2})});
    }
    return path;
  }

  void bind(Span span) {
    const size_t sign = path_end(text_, span.begin);
    const Span value{sign + 1, span.end};
    const auto place = [&] { return text_.locate(text_.token(span.begin).begin); };
    if (bindings_.size() == kMostLetNames)
      sql::refuse_at(place(), "A SELECT may have up to {} LET names.", format_count(kMostLetNames));
    if (sign == span.begin || !text_.token(sign).is("=") || value.empty()) {
      sql::refuse_at(place(), "LET takes a list of name = expression, with commas between them.");
    }
    LetBinding binding{read_path({span.begin, sign}), expand(value, {bindings_.size()})};
    if (binding.value.size() > kMostLetTokens) {
      sql::refuse_at(place(), "This name is built on too many uses of other LET names. Compute some in a subquery.");
    }
    while (binding.target.back().name.empty() && binding.target.size() > 1) binding.target.pop_back();

    const QueryText alone({binding.value.text()});
    const Span whole{0, alone.tokens().size() - 1};
    const std::optional<Operand> operand = as_operand(alone, whole);
    const bool is_list =
        operand && operand->kind == Operand::Kind::call && operand->suffixes.empty() && gives_array(operand->name);
    binding.is_aggregated = has_aggregate(alone, whole);
    binding.is_mapped = !is_list && !ArrayMapper(alone, {}).axes_of(whole, {}).empty();
    const bool stands_alone = operand && !operand->name.empty() &&
                              !std::ranges::contains(operand->suffixes, Suffix::Kind::cast, &Suffix::kind);
    binding.value = stands_alone ? " " + binding.value : " (" + binding.value + ")";

    std::span<const PathStep> array = binding.target;
    while (!array.empty() && !array.back().name.empty()) array = array.first(array.size() - 1);
    if (!array.empty()) {
      binding.value = marked(kWithinMark, resolve(array, {bindings_.size()}, false) + ", " + binding.value);
      binding.is_mapped = false;
    }
    bindings_.push_back(std::move(binding));
  }

  // The latest binding that gives this path its value, or stores something inside it.
  const LetBinding* find(std::span<const PathStep> path, const LetView& view, bool with_stores) const {
    for (size_t i = view.count; i-- > 0;) {
      const LetBinding& binding = bindings_[i];
      if (view.hides_aggregates && binding.is_aggregated) continue;
      if (has_prefix(path, binding.target) || (with_stores && has_prefix(binding.target, path))) return &binding;
    }
    return nullptr;
  }

  Draft resolve(std::span<const PathStep> path, const LetView& view, bool with_stores = true) const {
    const LetBinding* binding = find(path, view, with_stores);
    if (!binding) return with_steps({}, path);
    if (path.size() < binding->target.size()) return stored(*binding, path.size(), view);
    path = path.subspan(binding->target.size());
    // `amount[]` is the same as `amount`, if that is already one value for each element of something.
    if (binding->is_mapped && !path.empty() && path[0].name.empty()) path = path.subspan(1);
    return with_steps(binding->value, path);
  }

  // What the first steps of the binding's target lead to, with its value stored there.
  Draft stored(const LetBinding& binding, size_t steps, LetView view) const {
    const std::span<const PathStep> target = binding.target;
    if (steps == target.size()) return binding.value;
    const Draft inner = stored(binding, steps + 1, view);
    view.count = &binding - bindings_.data();
    if (target[steps].name.empty())
      return marked(kEachMark, resolve(target.first(steps + 1), view, false) + ", " + inner);
    return " struct_update(" + resolve(target.first(steps), view) + ", " + quote_name(target[steps].name) +
           " := " + inner + ")";
  }

  // Adds the parameters of a lambda, or the variable of a list comprehension.
  LetView within(Span part, LetView view, bool may_be_arrow) const {
    size_t end = part.begin;
    if (text_.token(part.begin).is("LAMBDA")) end = find_keyword(text_, part, {":"});
    if (const size_t arrow = text_.skip(part.begin); text_.token(arrow).is("-") && text_.token(arrow + 1).is(">")) {
      if (may_be_arrow) end = arrow;
    }
    for (size_t i = part.begin; i < end; ++i) view.parameters.insert(to_lower(text_.token(i).value));
    const size_t loop = find_keyword(text_, part, {"FOR"});
    if (loop < part.end && text_.token(loop + 2).is("IN"))
      view.parameters.insert(to_lower(text_.token(loop + 1).value));
    return view;
  }

  Draft expand_inside(Span inside, LetView view, bool takes_lambda) const {
    const size_t comma = find_keyword(text_, inside, {","});
    if (comma == inside.end) return expand(inside, within(inside, std::move(view), false));
    const Span rest{comma + 1, inside.end};
    return expand({inside.begin, rest.begin}, within({inside.begin, comma}, view, false)) +
           expand(rest, within(rest, view, takes_lambda));
  }

  Draft expand(Span span, const LetView& view) const {
    return rewrite_operands(text_, span, [&](const Operand& operand) {
      std::span<const Suffix> suffixes = operand.suffixes;
      Draft draft;
      if (operand.kind == Operand::Kind::name && !view.parameters.contains(operand.name)) {
        size_t end = operand.head.end;
        while (!suffixes.empty() &&
               (suffixes[0].kind == Suffix::Kind::member || suffixes[0].kind == Suffix::Kind::each)) {
          end = suffixes[0].span.end;
          suffixes = suffixes.subspan(1);
        }
        const LetPath path = read_path({operand.head.begin, end});
        const LetBinding* binding = find(path, view, true);
        draft = binding ? resolve(path, view) : Draft(text_, {operand.head.begin, end});
        const bool is_indexed = !suffixes.empty() && suffixes[0].kind == Suffix::Kind::subscript;
        if (binding && binding->is_mapped && is_indexed && path.size() == binding->target.size()) {
          draft = marked(kWholeMark, draft);
        }
      } else {
        LetView inner = view;
        // A window function comes after the aggregates, and sees them.
        inner.hides_aggregates |= operand.kind == Operand::Kind::call && is_aggregate(operand.name) &&
                                  find_keyword(text_, operand.head, {"OVER"}) == operand.head.end;
        draft = rewrite_parts(text_, operand.head, insides_of(text_, operand),
                              [&](Span inside) { return expand_inside(inside, inner, takes_array(operand.name, 0)); });
      }
      for (const Suffix& suffix : suffixes) {
        draft += rewrite_parts(text_, suffix.span, insides_of(suffix), [&](Span inside) {
          return expand(inside, within(inside, view, suffix.kind == Suffix::Kind::method));
        });
      }
      return draft;
    });
  }

  bool is_alias(Span span) const {
    return span.size() == 1 && std::ranges::any_of(items_, [&](const SelectItem& item) {
             return item.alias.size() == 1 &&
                    equals_ignoring_case(text_.token(item.alias.begin).value, text_.token(span.begin).value);
           });
  }

  // A constant in GROUP BY or ORDER BY would be taken for a position.
  Draft key(Span span, const LetView& view) const {
    Draft draft = expand(span, view);
    const QueryText alone({draft.text()});
    const bool is_constant = !has_operand(alone, {0, alone.tokens().size() - 1},
                                          [](const Operand& operand) { return !operand.name.empty(); });
    return is_constant && text_.token(span.begin).is_name() && !text_.token(span.begin).is("ALL") && span.size() == 1
               ? " coalesce(" + draft + ")"
               : draft;
  }

  Draft select_list(const LetView& rows, const LetView& all) const {
    bool has_paths = false;
    for (size_t i = select_.span.begin; i < select_.span.end; ++i) has_paths |= is_empty_brackets(text_, i);
    Draft list;
    for (const SelectItem& item : items_) {
      if (item.is_star) {
        list.add(", ", text_.token(item.span.begin).is("*") ? star(item.span, rows) : expand(item.span, rows));
        continue;
      }
      Draft value = expand(item.value, all);
      if (select_.is_unnested && !has_paths && is_array_call(value)) value += "[]";
      if (!item.type.empty()) {
        if (text_.token(item.type.end - 1).is("]")) value = marked(kWholeMark, value);
        value = " CAST(" + value + " AS " + Draft(text_, item.type) + ")";
      }
      if (!item.alias.empty()) {
        value += " AS " + Draft(text_, item.alias);
      } else if (value.text() != Draft(text_, item.value).text()) {
        value += " AS " + heading_for(text_, item.value);
      }
      list.add(", ", value);
    }
    return list;
  }

  static bool is_array_call(const Draft& value) {
    const QueryText alone({value.text()});
    const std::optional<Operand> call = as_operand(alone, {0, alone.tokens().size() - 1});
    return call && call->kind == Operand::Kind::call && call->suffixes.empty() && gives_array(call->name);
  }

  // A star gives the new value of each column that a name shadows.
  Draft star(Span span, const LetView& view) const {
    const size_t replace = find_keyword(text_, span, {"REPLACE"});
    const bool has_list = replace < span.end && text_.token(replace + 1).is("(");
    std::set<std::string> done;
    for (size_t i = span.begin; i < span.end; ++i) {
      const bool is_listed = i < replace || text_.token(i - 1).is("AS") || text_.token(i + 1).is("AS");
      if (is_listed) done.insert(to_lower(text_.token(i).value));
    }
    Draft entries;
    for (const LetBinding& binding : std::span(bindings_).first(view.count)) {
      const std::string& name = binding.target[0].name;
      if (name.starts_with('$') || !done.insert(name).second) continue;
      const Draft value = resolve(std::span(binding.target).first(1), view);
      entries += marked(kShadowMark, marked(kWholeMark, value)) + " AS " + quote_name(name) + ", ";
    }
    const size_t rename = find_keyword(text_, span, {"RENAME"});
    const Draft before(text_, {span.begin, std::min(replace, rename)});
    const Span own = has_list ? Span{replace + 1, rename}.inner() : Span{replace + 1, rename};
    if (entries.empty() && replace == span.end) return {text_, span};
    return before + " REPLACE (" + entries + expand(own, view) + ") " + Draft(text_, {rename, span.end});
  }

  void check_volatile_calls(const Draft& draft) const {
    for (size_t i = select_.span.begin; i < select_.span.end; ++i) {
      const sql::Token& token = text_.token(i);
      if (!text_.token(i + 1).is("(") || !is_volatile(to_lower(token.value)) || draft.copies_of(token) < 2) continue;
      sql::refuse_at(text_.locate(token.begin),
                     "{}() would give another value at each use of this LET name. Use the name once, or select the "
                     "value in a subquery.",
                     token.value);
    }
  }

  const QueryText& text_;
  const SelectBlock& select_;
  std::vector<SelectItem> items_;
  std::vector<LetBinding> bindings_;
};

}  // namespace

std::optional<QueryText> lower_let(const QueryText& text, const SelectBlock& select) {
  const auto has_type = [](const SelectItem& item) { return !item.type.empty(); };
  if (!select.is_unnested && !std::ranges::contains(select.clauses, SelectClause::Kind::let, &SelectClause::kind) &&
      std::ranges::none_of(read_items(text, select.body(SelectClause::Kind::select)), has_type)) {
    return std::nullopt;
  }
  return LetLowering(text, select).lower().in_place_of(text, select.span);
}

}  // namespace freshet::engine
