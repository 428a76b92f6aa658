#include "engine/lowering/array_paths.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "engine/database.h"
#include "engine/lowering/array_mapper.h"
#include "engine/lowering/function_kinds.h"

namespace freshet::engine {
namespace {

// The select items that make up one column, or one part of a nested column.
using ItemGroup = std::vector<SelectItem>;

class PathLowering {
 public:
  PathLowering(const QueryText& text, const SelectBlock& select)
      : text_(text),
        select_(select),
        mapper_(text, select),
        items_(read_items(text, select.body(SelectClause::Kind::select))) {
    flatten_groups();
    for (const SelectItem& item : items_) {
      if (select.is_unnested && !item.is_star && lists_in(item, 0) == 0) {
        add_axes(unnested_, mapper_.axes_of(item.value, in_row_));
      }
    }
  }

  void check_unrelated_arrays() const {
    for (size_t i = 1; i < unnested_.size(); ++i) {
      if (std::ranges::contains(mapper_.parents_of(unnested_[i]), unnested_[i - 1])) continue;
      sql::refuse_at(place(unnested_[i].operand.head.begin),
                     "{} and {} are unrelated arrays, so UNNEST would give a row for every combination of their "
                     "elements. Pair them with ZIP, or add SKIP_VALIDATIONS = ('ALLOW_CARTESIAN_PRODUCT').",
                     written(unnested_[i - 1]), written(unnested_[i]));
    }
  }

  Draft lower() const {
    using enum SelectClause::Kind;
    Draft draft;
    for (const SelectClause& clause : select_.clauses) {
      draft += " " + Draft(text_, clause.keywords) + " ";
      if (clause.kind == select) {
        draft += select_list();
      } else if (clause.kind == from) {
        draft += from_clause(clause.body);
      } else if (clause.kind == where || clause.kind == having || clause.kind == qualify) {
        draft += mapper_.condition(clause.body, in_row_);
      } else if (clause.kind == group || clause.kind == order) {
        draft += rewrite_parts(text_, clause.body, sort_keys(text_, clause.body), [&](Span span) { return key(span); });
      } else {
        draft += Draft(text_, clause.body);
      }
    }
    return draft;
  }

 private:
  sql::Location place(size_t index) const { return text_.locate(text_.token(index).begin); }

  std::string written(const Axis& axis) const {
    return std::string(
        trim(Draft(text_, {axis.operand.head.begin, axis.operand.suffixes[axis.suffix].span.end}).text()));
  }

  // An alias is a name, and then steps of two tokens each.
  bool is_nested(const SelectItem& item) const {
    return item.alias.size() > 1 && path_end(text_, item.alias.begin) == item.alias.end;
  }
  static size_t step_of(const SelectItem& item, size_t depth) { return item.alias.begin + 1 + 2 * depth; }
  size_t lists_in(const SelectItem& item, size_t depth) const {
    size_t count = 0;
    for (size_t i = step_of(item, depth); i < item.alias.end; i += 2) count += is_empty_brackets(text_, i);
    return count;
  }

  const SelectItem* item_at_position(Span key) const {
    const std::string& digits = text_.token(key.begin).value;
    size_t position = 0;
    if (key.size() != 1 || text_.token(key.begin).kind != sql::Token::Kind::number) return nullptr;
    std::from_chars(digits.data(), digits.data() + digits.size(), position);
    if (position == 0 || position > items_.size()) return nullptr;
    return std::ranges::any_of(std::span(items_).first(position), &SelectItem::is_star) ? nullptr
                                                                                        : &items_[position - 1];
  }

  // What an item of GROUP BY stands for.
  std::vector<Span> grouped_values(Span key) const {
    if (const SelectItem* item = item_at_position(key)) return {item->value};
    std::vector<Span> values{key};
    for (const SelectItem& item : items_) {
      if (key.size() != 1 || has_aggregate(text_, item.value)) continue;
      const bool is_named = item.alias.size() == 1 &&
                            equals_ignoring_case(text_.token(item.alias.begin).value, text_.token(key.begin).value);
      if (is_named || text_.token(key.begin).is("ALL")) values.push_back(item.value);
    }
    return values;
  }

  void flatten_groups() {
    Axes axes;
    for (const Span key : split_at(text_, select_.body(SelectClause::Kind::group), ",")) {
      for (const Span value : grouped_values(key)) add_axes(axes, mapper_.axes_of(value, {}));
    }
    joins_ = mapper_.join_elements(axes, in_row_);
  }

  Draft from_clause(Span body) const {
    std::vector<Span> parts = join_conditions(text_, body);
    const size_t conditions = parts.size();
    for (size_t i = body.begin; i < body.end; i = text_.skip(i)) {
      const auto holds_it = [&](Span part) { return part.begin <= i && i < part.end; };
      if (!text_.token(i).is("UNNEST") || !text_.token(i + 1).is("(") || std::ranges::any_of(parts, holds_it)) continue;
      parts.push_back({i, text_.skip(i + 1)});
    }
    if (parts.size() > conditions) std::ranges::sort(parts, {}, &Span::begin);
    return rewrite_parts(text_, body, parts, [&](Span part) { return " " + mapper_.condition(part, {}) + " "; }) +
           joins_;
  }

  // Under UNNEST, every column walks all the arrays, so that DuckDB's lists stay in step.
  Draft flattened(const Axes& axes, const ArrayMapper::Body& body) const {
    if (std::ranges::find_first_of(axes, unnested_) == axes.end()) return body(in_row_);
    const bool is_grouped = !select_.body(SelectClause::Kind::group).empty();
    const Span condition = select_.body(is_grouped ? SelectClause::Kind::having : SelectClause::Kind::where);
    return " unnest(" + mapper_.map(unnested_, in_row_, body, condition) + ")";
  }

  Draft plain(Span value) const {
    return flattened(mapper_.axes_of(value, in_row_),
                     [&](const Elements& inner) { return mapper_.value(value, inner); });
  }

  // Nested aliases merge items, which moves the positions of the rest.
  Draft key(Span span) const {
    const SelectItem* item = item_at_position(span);
    const bool have_moved = std::ranges::any_of(items_, [&](const SelectItem& other) { return is_nested(other); });
    return " " + plain(item && have_moved ? item->value : span);
  }

  // Puts items together whose aliases have the same name at this depth, where the first of them stands.
  std::vector<ItemGroup> by_name(const ItemGroup& items, size_t depth) const {
    const auto name = [&](const SelectItem& item) { return to_lower(text_.token(item.alias.begin + 2 * depth).value); };
    std::vector<ItemGroup> groups;
    for (const SelectItem& item : items) {
      const auto group = std::ranges::find_if(groups, [&](const ItemGroup& other) {
        return is_nested(item) && is_nested(other[0]) && name(item) == name(other[0]);
      });
      (group == groups.end() ? groups.emplace_back() : *group).push_back(item);
    }
    return groups;
  }

  // The value at the place that the aliases share, which is `depth` steps below the column.
  Draft nest(const ItemGroup& items, size_t depth, const Elements& at_hand) const {
    const auto ends_here = [&](const SelectItem& item) { return step_of(item, depth) == item.alias.end; };
    const bool is_list = text_.token(step_of(items[0], depth)).is("[");
    for (const SelectItem& item : std::span(items).subspan(1)) {
      if (!ends_here(items[0]) && !ends_here(item) && text_.token(step_of(item, depth)).is("[") == is_list) continue;
      sql::refuse_at(place(item.alias.begin), "The names {} and {} cannot both be part of one column. Rename one.",
                     trim(Draft(text_, items[0].alias).text()), trim(Draft(text_, item.alias).text()));
    }
    if (ends_here(items[0])) return mapper_.value(items[0].value, at_hand);
    if (is_list) return nest_list(items, depth, at_hand);
    Draft members;
    for (const ItemGroup& group : by_name(items, depth + 1)) {
      const std::string& name = text_.token(step_of(group[0], depth) + 1).value;
      members.add(", ", quote_name(name) + " := " + nest(group, depth + 1, at_hand));
    }
    return " struct_pack(" + members + ")";
  }

  Draft nest_list(const ItemGroup& items, size_t depth, const Elements& at_hand) const {
    Axes axes;
    for (const SelectItem& item : items) {
      // Each later `[]` of the alias takes one of the innermost arrays.
      Axes own = mapper_.axes_of(item.value, at_hand);
      own.resize(own.size() - std::min(own.size(), lists_in(item, depth + 1)));
      add_axes(axes, own);
    }
    const Draft list = mapper_.map(axes, at_hand, [&](const Elements& inner) { return nest(items, depth + 1, inner); });
    const bool is_given_whole = step_of(items[0], depth + 1) == items[0].alias.end;
    return axes.empty() && !is_given_whole ? " [" + list + "]" : list;
  }

  Draft star(Span span) const {
    Span list{find_keyword(text_, span, {"REPLACE"}) + 1, find_keyword(text_, span, {"RENAME"})};
    if (!list.empty() && text_.token(list.begin).is("(")) list = list.inner();
    std::vector<Span> values;
    for (const SelectItem& entry : read_items(text_, list)) values.push_back(entry.value);
    return rewrite_parts(text_, span, values, [&](Span value) { return " " + plain(value); });
  }

  Draft column(const ItemGroup& items) const {
    const SelectItem& first = items[0];
    if (first.is_star) return star(first.span);
    if (is_nested(first)) {
      Axes axes;
      for (const SelectItem& item : items) {
        if (lists_in(item, 0) == 0) add_axes(axes, mapper_.axes_of(item.value, in_row_));
      }
      return flattened(axes, [&](const Elements& inner) { return nest(items, 0, inner); }) + " AS " +
             quote_name(text_.token(first.alias.begin).value);
    }
    Draft value = plain(first.value);
    if (!first.alias.empty()) return value + " AS " + Draft(text_, first.alias);
    const auto has_path = [](const Operand& operand) {
      return operand.name == "zip" || std::ranges::contains(operand.suffixes, Suffix::Kind::each, &Suffix::kind);
    };
    return has_operand(text_, first.value, has_path) ? value + " AS " + heading_for(text_, first.value) : value;
  }

  Draft select_list() const {
    Draft list;
    for (const ItemGroup& group : by_name(items_, 0)) list.add(", ", column(group));
    return list;
  }

  const QueryText& text_;
  const SelectBlock& select_;
  ArrayMapper mapper_;
  std::vector<SelectItem> items_;
  Elements in_row_;
  Draft joins_;
  Axes unnested_;
};

bool has_array_syntax(const QueryText& text, const SelectBlock& select) {
  const auto has_path = [](const Operand& operand) {
    const bool is_ours = operand.kind == Operand::Kind::call && (operand.name == "zip" || operand.name == kWholeMark);
    return is_ours || std::ranges::contains(operand.suffixes, Suffix::Kind::each, &Suffix::kind);
  };
  const auto is_dotted = [](const SelectItem& item) { return item.alias.size() > 1; };
  return has_operand(text, select.span, has_path) ||
         std::ranges::any_of(read_items(text, select.body(SelectClause::Kind::select)), is_dotted);
}

}  // namespace

std::optional<QueryText> lower_array_paths(const QueryText& text, const SelectBlock& select,
                                           bool allows_cartesian_products) {
  if (!has_array_syntax(text, select)) return std::nullopt;
  const PathLowering lowering(text, select);
  if (!allows_cartesian_products) lowering.check_unrelated_arrays();
  return lowering.lower().in_place_of(text, select.span);
}

}  // namespace freshet::engine
