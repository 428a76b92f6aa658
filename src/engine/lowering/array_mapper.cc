#include "engine/lowering/array_mapper.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "engine/counter.h"
#include "engine/database.h"
#include "engine/lowering/function_kinds.h"

namespace freshet::engine {
namespace {

const Element* element_of(const Axis& axis, const Elements& at_hand) {
  const auto found = std::ranges::find(at_hand, axis, &Element::axis);
  return found == at_hand.end() ? nullptr : &*found;
}

bool share_an_axis(const Axes& left, const Axes& right) {
  return std::ranges::find_first_of(left, right) != left.end();
}

// The same expression always gets the same names, so that GROUP BY can recognise it.
Element new_element(const Axis& axis, const Elements& at_hand) {
  for (int number = 1;; ++number) {
    Element element{axis, std::format("\"$element{}\"", number), std::format("\"$position{}\"", number)};
    if (!std::ranges::contains(at_hand, element.value, &Element::value)) return element;
  }
}

}  // namespace

void add_axes(Axes& axes, const Axes& more) {
  for (const Axis& axis : more) {
    if (!std::ranges::contains(axes, axis)) axes.push_back(axis);
  }
}

ArrayMapper::ArrayMapper(const QueryText& text, const SelectBlock& select) : text_(text) {
  const Span from = select.body(SelectClause::Kind::from);
  const std::vector<Span> conditions = join_conditions(text, from);
  for (size_t i = from.begin; i < from.end; i = text.skip(i)) {
    const bool is_last_name =
        i + 1 == from.end || is_any(text.token(i + 1), {",", "ON", "USING", "JOIN", "LEFT", "RIGHT", "FULL", "INNER",
                                                        "CROSS", "NATURAL", "ASOF", "SEMI", "ANTI", "AT"});
    if (is_last_name && std::ranges::none_of(conditions, [&](Span span) { return span.begin <= i && i < span.end; })) {
      tables_.push_back(to_lower(text.token(i).value));
    }
  }
  for (size_t i = select.span.begin; i < select.span.end; ++i) {
    needs_positions_ |= keeps_positions(to_lower(text.token(i).value)) || is_any(text.token(i), {"arg_max", "arg_min"});
  }
}

Axis ArrayMapper::axis_at(const Operand& operand, size_t suffix) const {
  Axis axis{operand, suffix};
  size_t index = operand.head.begin;
  if (operand.kind == Operand::Kind::name && operand.suffixes[0].kind == Suffix::Kind::member &&
      std::ranges::contains(tables_, operand.name)) {
    axis.table = operand.name;
    index += 2;
  }
  for (; index < operand.suffixes[suffix].span.end; ++index) {
    const sql::Token& token = text_.token(index);
    axis.key += token.is_name() ? quote_name(to_lower(token.value)) : quote_text(token.value);
  }
  return axis;
}

std::vector<Span> ArrayMapper::arguments_of(const Operand& call) const {
  if (opens_query(text_, call.head.begin + 1)) return {};
  std::vector<Span> arguments;
  size_t body = 0;
  for (const Span argument : split_at(text_, call.arguments, ",")) {
    // The parameters of a lambda are no expression, and have commas between them.
    if (text_.token(argument.begin).is("LAMBDA"))
      body = find_keyword(text_, {argument.begin, call.arguments.end}, {":"}) + 1;
    if (argument.end > body) arguments.push_back({std::max(argument.begin, body), argument.end});
  }
  return arguments;
}

// In `len(SPLIT(a[].x, ','))` each element has an array of its own, and the outer function is about that one.
bool ArrayMapper::takes_whole(const Operand& call, size_t number, Span argument) const {
  if (!takes_array(call.name, number)) return false;
  if (call.name == "flatten" || call.name == "unnest" || call.name == "zip") return true;
  std::optional<Operand> inner = as_operand(text_, argument);
  while (inner && inner->kind == Operand::Kind::group && inner->suffixes.empty() &&
         text_.token(inner->head.begin).is("(")) {
    inner = as_operand(text_, inner->head.inner());
  }
  if (!inner || inner->kind != Operand::Kind::call || !inner->suffixes.empty() || !gives_array(inner->name) ||
      is_aggregate(inner->name)) {
    return true;
  }
  const std::vector<Span> arguments = arguments_of(*inner);
  return arguments.empty() || takes_whole(*inner, 0, arguments[0]);
}

std::optional<Axis> ArrayMapper::paired_axis(const Operand& call) const {
  const bool is_list_used = !call.suffixes.empty() && (call.suffixes[0].kind == Suffix::Kind::each ||
                                                       call.suffixes[0].kind == Suffix::Kind::subscript);
  if (!keeps_positions(call.name) || is_list_used) return std::nullopt;
  const Axes axes = axes_of(call.arguments, {});
  return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
}

void ArrayMapper::collect(Span span, Axes& axes) const {
  for_each_operand(text_, span, [&](const Operand& operand) { collect(operand, operand.suffixes.size(), axes); });
}

void ArrayMapper::collect(const Operand& operand, size_t suffixes, Axes& axes) const {
  if (operand.kind != Operand::Kind::call) {
    for (const Span inside : insides_of(text_, operand)) collect(inside, axes);
  } else if (operand.name == kWithinMark || operand.name == kEachMark) {
    Axes path = axes_of({operand.arguments.begin, find_keyword(text_, operand.arguments, {","})}, {});
    if (operand.name == kEachMark && !path.empty()) path.pop_back();
    add_axes(axes, path);
  } else if (const std::optional<Axis> paired = paired_axis(operand)) {
    add_axes(axes, {*paired});
  } else if (operand.name != kWholeMark && !is_aggregate(operand.name)) {
    for (const auto& [i, argument] : std::views::enumerate(arguments_of(operand))) {
      if (!takes_whole(operand, i, argument)) collect(argument, axes);
    }
  }
  for (size_t i = 0; i < suffixes; ++i) {
    for (const Span inside : insides_of(operand.suffixes[i])) collect(inside, axes);
    if (operand.suffixes[i].kind == Suffix::Kind::each) add_axes(axes, {axis_at(operand, i)});
  }
}

Axes ArrayMapper::axes_of(Span span, const Elements& at_hand) const {
  Axes axes;
  collect(span, axes);
  std::erase_if(axes, [&](const Axis& axis) { return element_of(axis, at_hand) != nullptr; });
  return axes;
}

Axes ArrayMapper::parents_of(const Axis& axis) const {
  Axes axes;
  collect(axis.operand, axis.suffix, axes);
  return axes;
}

Draft ArrayMapper::array_of(const Axis& axis, const Elements& at_hand) const {
  return render(axis.operand, axis.suffix, at_hand);
}

Draft ArrayMapper::map(const Axes& axes, const Elements& at_hand, const Body& body, Span condition) const {
  std::vector<Span> tests = conjuncts_of(condition, true);
  std::erase_if(tests, [&](Span test) { return axes_of(test, at_hand).empty(); });
  if (!share_an_axis(axes, axes_of(condition, at_hand))) tests.clear();

  Elements inner = at_hand;
  std::vector<Draft> openings;
  for (const Axis& axis : axes) {
    const Element element = new_element(axis, inner);
    openings.push_back(" list_transform(" + array_of(axis, inner) + ", lambda " + element.value +
                       (needs_positions_ ? ", " + element.position : "") + ": ");
    inner.push_back(element);
  }
  Draft draft = body(inner);
  bool is_list = !tests.empty();
  if (is_list) draft = "CASE WHEN " + all_of(tests, inner) + " THEN [" + draft + "] END";
  for (const Draft& opening : std::views::reverse(openings)) {
    draft = is_list ? " flatten(" + opening + draft + "))" : opening + draft + ")";
    is_list = true;
  }
  return draft;
}

Draft ArrayMapper::join_elements(const Axes& axes, Elements& at_hand) const {
  Draft joins;
  for (const Axis& axis : axes) {
    const size_t number = at_hand.size() + 1;
    const Element element{axis, std::format("\"$member{}\"", number), std::format("\"$place{}\"", number), true};
    const Draft array = array_of(axis, at_hand);
    joins += ", LATERAL (SELECT unnest(" + array + ") AS " + element.value;
    if (needs_positions_) joins += ", generate_subscripts(" + array + ", 1) AS " + element.position;
    joins += ")";
    at_hand.push_back(element);
  }
  return joins;
}

Draft ArrayMapper::value(Span span, const Elements& at_hand) const {
  return map(axes_of(span, at_hand), at_hand, [&](const Elements& inner) { return render(span, inner); });
}

// For an argument that takes an array.
Draft ArrayMapper::whole(Span span, const Elements& at_hand) const {
  Elements pinned = at_hand;
  std::erase_if(pinned, [](const Element& element) { return !element.is_pinned; });
  while (!pinned.empty() && axes_of(span, pinned).empty()) pinned.pop_back();
  // An aggregate in it still sees the element that its row has.
  if (has_aggregate(text_, span)) {
    std::ranges::copy_if(at_hand, std::back_inserter(pinned), &Element::is_in_row);
  }
  return value(span, pinned);
}

Draft ArrayMapper::render(Span span, const Elements& at_hand) const {
  return rewrite_operands(text_, span,
                          [&](const Operand& operand) { return render(operand, operand.suffixes.size(), at_hand); });
}

Draft ArrayMapper::render(const Operand& operand, size_t suffixes, const Elements& at_hand) const {
  const auto render_inside = [&](Span inside) { return render(inside, at_hand); };
  Draft draft;
  size_t next = suffixes;
  for (; next > 0; --next) {
    if (operand.suffixes[next - 1].kind != Suffix::Kind::each) continue;
    const Element* element = element_of(axis_at(operand, next - 1), at_hand);
    if (!element)
      sql::refuse_at(text_.locate(text_.token(operand.head.begin).begin), "An array path cannot stand here.");
    // Without the brackets, HAVING would take it for a table.
    draft = Draft(" (" + element->value + ")").at(text_.token(operand.head.begin));
    break;
  }
  if (next == 0 && holds_query(text_, operand) && !std::ranges::all_of(at_hand, &Element::is_in_row)) {
    sql::refuse_at(text_.locate(text_.token(operand.head.begin).begin),
                   "A subquery cannot be applied to each element of an array. UNNEST the array in FROM first.");
  }
  if (next == 0) {
    draft = operand.kind == Operand::Kind::call
                ? render_call(operand, at_hand)
                : rewrite_parts(text_, operand.head, insides_of(text_, operand), render_inside);
  }
  for (; next < suffixes; ++next) {
    draft += rewrite_parts(text_, operand.suffixes[next].span, insides_of(operand.suffixes[next]), render_inside);
  }
  return draft;
}

Draft ArrayMapper::render_call(const Operand& call, const Elements& at_hand) const {
  if (call.name == kWholeMark || call.name == kWithinMark || call.name == kEachMark) return render_mark(call, at_hand);
  if (is_aggregate(call.name)) return render_aggregate(call, at_hand);
  if (call.name == "zip") return render_zip(call, at_hand);
  size_t number = 0;
  Draft draft = rewrite_parts(text_, {call.head.begin, call.arguments.end}, arguments_of(call), [&](Span argument) {
    return takes_whole(call, number++, argument) ? whole(argument, at_hand) : render(argument, at_hand);
  });
  draft += render({call.arguments.end, call.head.end}, at_hand);
  const std::optional<Axis> paired = paired_axis(call);
  const Element* element = paired ? element_of(*paired, at_hand) : nullptr;
  return element ? draft + "[" + element->position + "]" : draft;
}

Draft ArrayMapper::render_mark(const Operand& call, Elements at_hand) const {
  const size_t comma = find_keyword(text_, call.arguments, {","});
  if (comma == call.arguments.end) return " (" + whole(call.arguments, at_hand) + ")";
  const Span path{call.arguments.begin, comma};
  const Span body{comma + 1, call.arguments.end};
  Axes axes = axes_of(path, {});
  if (call.name == kEachMark && !axes.empty()) axes.pop_back();
  std::erase_if(at_hand, [&](const Element& element) { return !std::ranges::contains(axes, element.axis); });
  for (Element& element : at_hand) element.is_pinned = true;
  if (call.name == kWithinMark) return " (" + value(body, at_hand) + ")";
  return map(axes_of(path, at_hand), at_hand, [&](const Elements& inner) { return value(body, inner); });
}

Draft ArrayMapper::render_zip(const Operand& call, const Elements& at_hand) const {
  std::vector<Span> arguments = arguments_of(call);
  std::vector<std::string> names;
  if (!arguments.empty() && arguments[0].size() == 1 &&
      text_.token(arguments[0].begin).kind == sql::Token::Kind::string) {
    for (const auto name : std::views::split(text_.token(arguments[0].begin).value, ',')) {
      names.emplace_back(trim(std::string_view(name)));
    }
  }
  if (names.empty() || names.size() + 1 != arguments.size() || std::ranges::contains(names, "")) {
    sql::refuse_at(text_.locate(text_.token(call.head.begin).begin),
                   "ZIP takes a name for each array, and then the arrays: ZIP('x,y', xs[], ys[]).");
  }
  Draft lists;
  Draft members;
  for (size_t i = 0; i < names.size(); ++i) {
    lists.add(", ", whole(arguments[i + 1], at_hand));
    members.add(", ", std::format("{} := \"$zipped\"[{}]", quote_name(names[i]), i + 1));
  }
  return " list_transform(list_zip(" + lists + "), lambda \"$zipped\": struct_pack(" + members + "))";
}

// The condition within `count(id, condition)` or `NOT count(id, (condition) IS NOT TRUE)`, which mean the same as it.
// Likewise within `CASE WHEN test THEN false ELSE condition END`, by which rows are counted before it.
std::optional<Span> ArrayMapper::counted_condition(Span span) const {
  if (text_.token(span.begin).is("CASE") && text_.token(span.begin + 1).is("WHEN") && as_operand(text_, span)) {
    const size_t then = find_keyword(text_, span, {"THEN"});
    const auto is_counter = [](const Operand& operand) { return operand.name == kCountingFunction; };
    const bool is_guard = text_.token(then + 1).is("false") && text_.token(then + 2).is("ELSE") &&
                          has_operand(text_, {span.begin + 2, then}, is_counter);
    return is_guard ? std::optional(Span{then + 3, span.end - 1}) : std::nullopt;
  }
  const bool is_negated = text_.token(span.begin).is("NOT");
  const std::optional<Operand> call = as_operand(text_, {span.begin + is_negated, span.end});
  if (!call || call->name != kCountingFunction) return std::nullopt;
  const Span counted{find_keyword(text_, call->arguments, {","}) + 1, call->arguments.end};
  if (!is_negated) return counted;
  const size_t test = text_.skip(counted.begin);
  const bool is_not_true = test + 3 == counted.end && text_.token(test + 2).is("TRUE");
  return is_not_true && text_.token(counted.begin).is("(") ? std::optional(Span{counted.begin, test}.inner())
                                                           : std::nullopt;
}

std::vector<Span> ArrayMapper::conjuncts_of(Span span, bool through_counters) const {
  if (span.empty()) return {};
  if (span.size() > 2 && text_.token(span.begin).is("(") && text_.skip(span.begin) == span.end &&
      !opens_query(text_, span.begin)) {
    return conjuncts_of(span.inner(), through_counters);
  }
  if (const std::optional<Span> counted = counted_condition(span); counted && through_counters) {
    return conjuncts_of(*counted, true);
  }
  const std::vector<Span> parts = split_at(text_, span, "AND");
  if (parts.size() == 1 || split_at(text_, span, "OR").size() > 1) return {span};
  std::vector<Span> conjuncts;
  for (const Span part : parts) conjuncts.append_range(conjuncts_of(part, through_counters));
  return conjuncts;
}

Draft ArrayMapper::condition(Span span, const Elements& at_hand) const {
  if (axes_of(span, at_hand).empty()) return render(span, at_hand);
  return all_of(conjuncts_of(span, false), at_hand);
}

// Conjuncts over one array must hold for the same element. The others stay outside, where they can skip files.
Draft ArrayMapper::all_of(const std::vector<Span>& conjuncts, const Elements& at_hand) const {
  struct Group {
    std::vector<Span> spans;
    Axes axes;
  };
  std::vector<Group> groups;
  for (const Span conjunct : conjuncts) {
    const Axes axes = axes_of(conjunct, at_hand);
    const auto is_apart = [&](const Group& other) {
      return counted_condition(conjunct) || counted_condition(other.spans[0]) || !share_an_axis(axes, other.axes);
    };
    const auto related = std::ranges::stable_partition(groups, is_apart);
    Group merged;
    for (const Group& other : related) {
      merged.spans.append_range(other.spans);
      add_axes(merged.axes, other.axes);
    }
    merged.spans.push_back(conjunct);
    add_axes(merged.axes, axes);
    groups.erase(related.begin(), related.end());
    groups.push_back(std::move(merged));
  }

  const auto has_query = [&](Span span) {
    return has_operand(text_, span, [&](const Operand& operand) { return holds_query(text_, operand); });
  };
  Draft draft;
  for (const Group& group : groups) {
    const Span first = group.spans[0];
    const std::optional<Span> counted = counted_condition(first);
    const std::vector<Span> parts = counted ? std::vector{*counted} : split_at(text_, first, "OR");
    const auto each_holds = [&](const Elements& inner) {
      Draft tests;
      for (const Span span : group.spans) tests.add(" AND ", "(" + render(span, inner) + ")");
      return tests;
    };
    if (group.axes.empty()) {
      draft.add(" AND ", each_holds(at_hand));
    } else if (group.spans.size() == 1 && (counted || parts.size() > 1)) {
      const auto any_holds = [&](Span part) { return " (" + condition(part, at_hand) + ") "; };
      draft.add(" AND ", "(" + rewrite_parts(text_, first, parts, any_holds) + ")");
    } else if (std::ranges::all_of(at_hand, &Element::is_in_row) && std::ranges::any_of(group.spans, has_query)) {
      Elements inner = at_hand;
      const Draft joins = join_elements(group.axes, inner);
      draft.add(" AND ", " EXISTS (SELECT 1 FROM (SELECT 1)" + joins + " WHERE " + each_holds(inner) + ")");
    } else {
      draft.add(" AND ", " list_contains(" + map(group.axes, at_hand, each_holds) + ", true)");
    }
  }
  return draft;
}

}  // namespace freshet::engine
