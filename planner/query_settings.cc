#include "planner/query_settings.h"

#include "duckdb/common/case_insensitive_map.hpp"
#include "duckdb/common/string_util.hpp"
#include "engine/files/hive_partitions.h"
#include "engine/lenient_reading.h"

namespace bobbin {

bool changesMeaning(const string& setting) {
  // The parser and the binder leave these in the plan, or a runner lacks what they name. `null_order` is another name
  // for `default_null_order`.
  static const duckdb::case_insensitive_set_t kForPlanning = {"disable_timestamptz_casts",
                                                              "enable_macro_dependencies",
                                                              "enable_view_dependencies",
                                                              "file_search_path",
                                                              "lambda_syntax",
                                                              "max_expression_depth",
                                                              "null_order",
                                                              "order_by_non_integer_literal",
                                                              "pivot_filter_threshold",
                                                              "pivot_limit",
                                                              "preserve_identifier_case",
                                                              "schema",
                                                              "search_path"};
  const auto isIt = [&](const string& name) { return duckdb::StringUtil::CIEquals(name, setting); };
  return kForPlanning.contains(setting) || std::ranges::any_of(settingsForRunners(), isIt);
}

const vector<string>& settingsForRunners() {
  static const vector<string> kSettings = {"TimeZone",
                                           "Calendar",
                                           "binary_as_string",
                                           "default_collation",
                                           "default_null_order",
                                           "default_order",
                                           "enable_geoparquet_conversion",
                                           "ieee_floating_point_ops",
                                           "integer_division",
                                           kLenientReading,
                                           kNullPartitionName,
                                           "old_implicit_casting",
                                           "preserve_insertion_order",
                                           "scalar_subquery_error_on_multiple_rows",
                                           "variant_legacy_encoding"};
  return kSettings;
}

}  // namespace bobbin
