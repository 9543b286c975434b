#pragma once

#include "duckdb/parser/keyword_helper.hpp"
#include "engine/duck.h"

// For the SQL that the planner writes for itself.
namespace bobbin {

inline string quotedName(const string& name) { return duckdb::KeywordHelper::WriteQuoted(name, '"'); }
inline string quotedText(const string& text) { return duckdb::KeywordHelper::WriteQuoted(text, '\''); }

/// `c0`, `c1` and so on, which cannot clash with the names that a query adds.
inline vector<string> numberedNames(idx_t count) {
  vector<string> names;
  while (names.size() < count) names.push_back("c" + std::to_string(names.size()));
  return names;
}

}  // namespace bobbin
