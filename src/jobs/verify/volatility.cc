#include "jobs/verify/volatility.h"

#include "base/text.h"
#include "engine/lowering/operands.h"
#include "jobs/replication/replica.h"
#include "jobs/transform/step_query.h"
#include "jobs/transform/transformation.h"

namespace freshet::jobs {
namespace {

constexpr std::array kVolatileCalls = {"now",
                                       "today",
                                       "random",
                                       "rand",
                                       "uuid",
                                       "uuidv4",
                                       "uuidv7",
                                       "gen_random_uuid",
                                       "get_current_timestamp",
                                       "transaction_timestamp",
                                       "any_value",
                                       "arbitrary",
                                       "string_agg",
                                       "group_concat",
                                       "listagg",
                                       "mode",
                                       "approx_quantile",
                                       "approx_percentile",
                                       "reservoir_quantile"};
constexpr std::array kVolatileWords = {"CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME",
                                       "LOCALTIMESTAMP",    "LOCALTIME",    "TABLESAMPLE"};

int count_volatile(const engine::QueryText& text, Span span, bool is_read_anew = false) {
  int count = 0;
  for (size_t i = span.begin; i < span.end; ++i) {
    const sql::Token& token = text.token(i);
    count += std::ranges::any_of(kVolatileCalls, [&](const char* name) { return is_call(text, i, name); }) ||
             std::ranges::any_of(kVolatileWords, [&](const char* word) { return token.is(word); }) ||
             (is_read_anew && token.is_name() && connectors::is_system_name(token.value));
  }
  return count;
}

Span all_of(const engine::QueryText& text) { return {0, text.tokens().size() - 1}; }

void add_query(const Job& job, const connectors::TargetState& target, Volatility& found) {
  Transformation transformation(job);
  const QueryShape& shape = *transformation.shape();
  found.of_rounding = shape.reads_views || std::ranges::any_of(shape.selects, [](const Select& one) {
                        return one.aggregates || one.has_over;
                      });

  const engine::QueryText values(job.definition.transformation->values);
  const bool has_values = !values.text().empty();
  int unplaced = count_volatile(shape.text, all_of(shape.text)) + count_volatile(values, all_of(values));
  if (unplaced == 0) return;
  const Step no_rows;
  StepQuery query(transformation, target, no_rows);
  const auto place = [&](const engine::QueryText& text, Span span, int64_t index) {
    const int count = count_volatile(text, span);
    const auto column = std::ranges::find(query.columns(), index, &MappedColumn::index);
    if (count == 0 || column == query.columns().end()) return;
    found.columns.insert(to_lower(column->name));
    unplaced -= count;
  };
  if (has_values) {
    for (const auto& [index, span] : std::views::enumerate(engine::split_at(values, all_of(values), ",")))
      place(values, span, index);
  } else if (shape.main && !shape.main->is_distinct) {
    const Fields& result = query.query().fields();
    for (const auto& [index, item] : std::views::enumerate(shape.main->items)) {
      const Field* named = item.alias.empty() ? nullptr : find_field(result, shape.text.token(item.alias.begin).value);
      place(shape.text, item.value, named ? named - result.data() : shape.has_star ? -1 : index);
    }
  }
  found.of_rows |= unplaced > 0;
}

}  // namespace

bool is_volatile(const std::string& expression, bool is_read_anew) {
  const engine::QueryText text({expression});
  return count_volatile(text, all_of(text), is_read_anew) > 0;
}

Volatility volatility_of(const Job& job, const connectors::TargetState& target) {
  Volatility found;
  const bool is_read_anew = replication::reads_database(job.definition);
  for (const sql::Expectation& expectation : job.definition.expectations) {
    const bool thins_out = expectation.on_violation == sql::Expectation::Action::drop ||
                           expectation.on_violation == sql::Expectation::Action::reject;
    found.of_rows |= thins_out && is_volatile(expectation.predicate, is_read_anew);
  }
  if (job.definition.transformation) return add_query(job, target, found), found;
  for (const sql::Assignment& assignment : job.options.assignments("COLUMN_TRANSFORMATIONS")) {
    if (is_volatile(assignment.expression, is_read_anew)) found.columns.insert(to_lower(join(assignment.column, ".")));
  }
  return found;
}

}  // namespace freshet::jobs
