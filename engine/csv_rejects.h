#pragma once

#include "duckdb/main/database.hpp"

namespace bobbin {

/// `bobbin_csv_rejects(files, options)` reads CSV files whole, with `store_rejects`. Each of its rows has either an
/// `error` or a `scan`, which are structs of the columns below.
constexpr const char* kCsvRejects = "bobbin_csv_rejects";

constexpr const char* kRejectErrorColumns =
    "scan_id UBIGINT, file_id UBIGINT, line UBIGINT, line_byte_position UBIGINT, byte_position UBIGINT, column_idx "
    "UBIGINT, column_name VARCHAR, error_type ENUM('CAST', 'MISSING COLUMNS', 'TOO MANY COLUMNS', 'UNQUOTED VALUE', "
    "'LINE SIZE OVER MAXIMUM', 'INVALID ENCODING', 'INVALID STATE'), csv_line VARCHAR, error_message VARCHAR";
constexpr const char* kRejectScanColumns =
    "scan_id UBIGINT, file_id UBIGINT, file_path VARCHAR, delimiter VARCHAR, quote VARCHAR, escape VARCHAR, "
    "newline_delimiter VARCHAR, skip_rows UINTEGER, has_header BOOLEAN, \"columns\" VARCHAR, date_format VARCHAR, "
    "timestamp_format VARCHAR, user_arguments VARCHAR";

void registerCsvRejects(duckdb::DatabaseInstance& database);

}  // namespace bobbin
