#include "engine/lowering/function_kinds.h"

#include <algorithm>
#include <format>

namespace freshet::engine {
namespace {

// Each list has a space on both sides of every name.
bool is_listed(std::string_view list, std::string_view function) {
  return list.contains(std::format(" {} ", function));
}

constexpr std::string_view kAggregates =
    " any_value approx_count_distinct approx_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null"
    " arg_min arg_min_null argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg bool_and bool_or"
    " collect_set corr count count_distinct count_if countif covar_pop covar_samp decayed_sum dynamic_sessions entropy"
    " favg first first_array fsum geomean geometric_mean group_concat histogram histogram_exact json_group_array"
    " json_group_object kahan_sum kurtosis kurtosis_pop last last_array last_k list listagg mad max max_by mean"
    " median min min_by mode product quantile quantile_cont quantile_disc reservoir_quantile sem session_count"
    " skewness std_dev stddev stddev_pop stddev_samp string_agg string_max string_min sum sumkahan var_pop var_samp"
    " variance wavg weighted_average weighted_avg ";

constexpr std::string_view kTakeArrays =
    " aggregate all any apply cardinality count_values count_values_if distinct_values filter first_element flatten"
    " from_key_value generate_subscripts item_index join_arrays lag_in_array last_element lead_in_array len"
    " map_from_entries map_with_index reduce some to_array unlist unnest zip ";

// Their other arguments are single values.
constexpr std::string_view kSearchArrays =
    " array_contains array_extract array_has array_indexof array_position element_at list_contains list_element"
    " list_extract list_has list_indexof list_position ";

constexpr std::string_view kGiveArrays =
    " array_distinct array_sort array_sort_desc collect_set distinct_values dynamic_sessions generate_series get_range"
    " join_arrays list_distinct list_sort list_value map_with_index range regex regexp_extract_all"
    " regexp_split_to_array split str_split string_split string_to_array to_array zip ";

}  // namespace

bool is_aggregate(std::string_view function) {
  return is_listed(kAggregates, function) || function.starts_with("regr_");
}

bool has_aggregate(const QueryText& text, Span span) {
  return has_operand(text, span, [](const Operand& operand) {
    return operand.kind == Operand::Kind::call && is_aggregate(operand.name);
  });
}

bool takes_array(std::string_view function, size_t argument) {
  if (is_listed(kSearchArrays, function)) return argument == 0;
  if (is_listed(" array_value list_pack list_value ", function)) return false;
  return function.starts_with("array_") || function.starts_with("list_") || is_listed(kTakeArrays, function);
}

bool gives_array(std::string_view function) { return is_listed(kGiveArrays, function); }

bool keeps_positions(std::string_view function) {
  return is_listed(" item_index lag_in_array lead_in_array ", function);
}

bool is_volatile(std::string_view function) {
  return is_listed(" gen_random_uuid random uuid uuid_generator uuidv4 uuidv7 ", function);
}

}  // namespace freshet::engine
