#include "formats/schema/evolve.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "formats/limits.h"
#include "formats/schema/naming.h"

namespace freshet {
namespace {

size_t count_columns(const std::vector<Column>& members) {
  size_t count = members.size();
  for (const Column& column : members) count += count_columns(column.leaf().children);
  return count;
}

// The values that one slot must take.
struct Demand {
  SourceKey source;
  bool pinned = false;
  KeyShape values;
};

class Evolver {
 public:
  explicit Evolver(Layout& layout) : last_id_(layout.last_id), column_count_(count_columns(layout.columns)) {}

  // A record's own keys are served before those inside them, so a huge subtree cannot crowd them out.
  void evolve_record(std::vector<Column>& members, const Shape& shape, size_t capacity) {
    Slots slots;
    for (size_t i = 0; i < members.size(); ++i) slots[members[i].slot()].push_back(i);

    std::vector<std::pair<size_t, Shape>> inner_shapes;
    for (Demand& demand : demands(members, slots, shape)) {
      std::vector<size_t>& slot = slots[demand.pinned ? demand.source : unpinned_slot(demand.source.text)];
      if (slot.empty() && (members.size() >= capacity || column_count_ >= limits::kTableColumns)) {
        add_overflow(members);
        continue;
      }
      if (slot.empty() && demand.source.text.size() > limits::kKeyBytes) continue;  // The shredder rejects it.
      // Empty values come last, as they need nothing once a typed value has made a column.
      std::ranges::stable_partition(demand.values.sightings,
                                    [](const Sighting& seen) { return seen.type.leaf || seen.type.mixed; });
      for (Sighting& seen : demand.values.sightings) {
        const size_t taker = place(members, slot, demand, seen.type);
        if (seen.type.leaf == Type::record && members[taker].leaf().field.type == Type::record) {
          inner_shapes.emplace_back(taker, std::move(seen.members));
        }
      }
    }
    for (const auto& [taker, inner] : inner_shapes) {
      evolve_record(members[taker].leaf().children, inner, limits::kNestedRecordColumns);
    }
  }

 private:
  using Slots = std::map<SourceKey, std::vector<size_t>>;

  // In source order. Spellings of a key that never met in one object share a slot.
  static std::vector<Demand> demands(const std::vector<Column>& members, const Slots& slots, const Shape& shape) {
    std::vector<const std::pair<const SourceKey, KeyShape>*> keys;
    keys.reserve(shape.keys.size());
    for (const auto& entry : shape.keys) keys.push_back(&entry);
    std::ranges::sort(keys, {}, [](const auto* entry) { return entry->second.sightings.front().first; });

    std::vector<Demand> result;
    std::map<SourceKey, size_t> unpinned;
    for (const auto* entry : keys) {
      const auto& [source, values] = *entry;
      const SourceKey shared = unpinned_slot(source.text);
      const SourceKey* owner = &source;
      if (const auto slot = slots.find(shared); slot != slots.end()) {
        owner = &members[slot->second.front()].source;
      } else if (const auto demand = unpinned.find(shared); demand != unpinned.end()) {
        owner = &result[demand->second].source;
      }
      if (slots.contains(source) || source.occurrence > 1 || (values.collides && *owner != source)) {
        result.push_back({source, true, values});
        continue;
      }
      const auto [demand, is_new] = unpinned.emplace(shared, result.size());
      if (is_new) result.push_back({*owner});
      result[demand->second].values.merge(values);
    }
    return result;
  }

  // Returns the member that takes values of this type, after making or changing one if need be.
  size_t place(std::vector<Column>& members, std::vector<size_t>& slot, const Demand& demand, const ValueType& type) {
    const auto find = [&](const auto& suits) -> Column* {
      const auto found = std::ranges::find_if(slot, [&](size_t i) { return suits(members[i]); });
      return found == slot.end() ? nullptr : &members[*found];
    };
    const auto find_with_leaf = [&](Type leaf) {
      const ValueType wanted{.wrappers = type.wrappers, .leaf = leaf};
      return find([&](const Column& column) { return column.value_type().same_as(wanted); });
    };

    Column* taker = find([&](const Column& column) {
      const ValueType own = column.value_type();
      return column.role == Role::declared || own.same_as(type) || type.is_empty_form_of(own);
    });
    if (!taker && type.leaf == Type::int64 && !type.inexact) taker = find_with_leaf(Type::float64);
    if (!taker && type.leaf == Type::float64) {
      if (Column* integers = find_with_leaf(Type::int64); integers && !integers->stays_integer) {
        taker = integers;
        if (!taker->field.name.empty()) taker->replaces = taker->field.id;
        give_type(*taker, type);
      }
    }
    if (!taker) {
      taker = find([&](const Column& column) { return column.value_type().is_empty_form_of(type); });
      if (!taker) {
        slot.push_back(members.size());
        taker = &members.emplace_back(Column{.source = demand.source, .pinned = demand.pinned});
        ++column_count_;
      }
      give_type(*taker, type);
    }
    if (taker->role == Role::inferred) {
      taker->stays_integer |= type.inexact;
      taker->leaf().field.precision = std::max(taker->leaf().field.precision, type.precision);
    }
    return taker - members.data();
  }

  void give_type(Column& column, const ValueType& type, size_t depth = 0) {
    column.field.id = next_id();
    column.children.clear();
    if (type.mixed) {
      column.role = Role::json;
      column.field.type = Type::string;
    } else if (depth == type.wrappers.size()) {
      column.is_placeholder = !type.leaf;
      column.field.type = type.leaf.value_or(Type::string);
      column.field.scale = type.scale;
    } else if (const char wrapper = type.wrappers[depth]; wrapper == ValueType::kList) {
      column.field.type = Type::list;
      give_type(column.children.emplace_back(Column{.field = {.name = "element"}}), type, depth + 1);
    } else {
      column.field.type = Type::map;
      const Type key_type = wrapper == ValueType::kIntegerMap ? Type::int64 : Type::string;
      column.children.push_back({.field = {.id = next_id(), .name = "key", .type = key_type, .required = true},
                                 .is_placeholder = wrapper == ValueType::kEmptyMap});
      give_type(column.children.emplace_back(Column{.field = {.name = "value"}}), type, depth + 1);
    }
  }

  void add_overflow(std::vector<Column>& members) {
    if (std::ranges::contains(members | std::views::reverse, Role::overflow, &Column::role)) return;
    members.push_back({.field = {.id = next_id()}, .role = Role::overflow, .source = {"_overflow"}});
  }

  FieldId next_id() { return last_id_ = FieldId(std::to_underlying(last_id_) + 1); }

  FieldId& last_id_;
  size_t column_count_;
};

}  // namespace

Evolution evolve(Layout layout, const Shape& shape) {
  Evolver(layout).evolve_record(layout.columns, shape, limits::kTableColumns);
  std::vector<std::string> warnings = name_new_columns(layout);
  return {std::move(layout), std::move(warnings)};
}

}  // namespace freshet
