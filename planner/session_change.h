#pragma once

#include "duckdb/parser/parsed_data/create_info.hpp"
#include "planner/sequences.h"

namespace bobbin {

/// What one step leaves in DuckDB's catalog or settings.
struct StepChange {
  /// RunHere: the step reads no data, so the planner's DuckDB can run it as it is.
  enum class Kind : uint8_t { None, RunHere, CreateEntry, SetVariable, Write };

  Kind kind = Kind::None;
  /// CreateEntry: a table or an enum, with no query; or a view.
  unique_ptr<duckdb::CreateInfo> entry;
  /// SetVariable: its value. Write: the target.
  Value value = Value();

  BOBBIN_FIELDS(StepChange, kind, entry, value)
};

/// What a statement leaves in the session. It is journaled, so that a write or a query is never repeated to get it.
struct SessionChange {
  int64_t now = 0;
  vector<StepChange> steps;
  vector<ScriptTables::Edit> tables;
  vector<Sequences::Position> sequences;
  FileReads reads;
  /// Of a script's open transaction.
  string lakeChanges;

  bool isEmpty() const {
    const auto isNone = [](const StepChange& step) { return step.kind == StepChange::Kind::None; };
    return tables.empty() && sequences.empty() && lakeChanges.empty() && std::ranges::all_of(steps, isNone);
  }
  BOBBIN_FIELDS(SessionChange, now, steps, tables, sequences, reads, lakeChanges)
};

}  // namespace bobbin
