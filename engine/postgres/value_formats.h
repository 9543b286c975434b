#pragma once

#include "engine/postgres/types.h"

// Single values as PostgreSQL writes them, where that takes more than a line. A `text` is DuckDB's.
namespace bobbin::postgres {

void appendFloatText(string& out, std::string_view text);
void appendNumericText(string& out, std::string_view text);
void appendDateText(string& out, std::string_view text);
/// `local` is what the clocks of the session's zone show at `instant`.
void appendZonedText(string& out, duckdb::timestamp_t instant, duckdb::timestamp_t local);
void appendIntervalText(string& out, duckdb::interval_t interval);
void appendByteaText(string& out, std::string_view bytes);
/// Quotes it if it must.
void appendArrayElement(string& out, std::string_view element);

void appendNumericBinary(string& out, std::string_view text);
void appendBitsBinary(string& out, std::string_view text);

}  // namespace bobbin::postgres
