#include <sqlite3.h>

#include "common/file.h"
#include "tables/iceberg/schema.h"
#include "tables/iceberg/sql_connection.h"

namespace bobbin::iceberg {
namespace {

class SqliteConnection : public SqlConnection {
 public:
  explicit SqliteConnection(std::string path) : path_(std::move(path)) {
    constexpr int kBusyMilliseconds = 30'000;
    fs::create_directories(fs::path(path_).parent_path());
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(path_.c_str(), &opened);
    connection_.reset(opened);
    check(status);
    sqlite3_busy_timeout(opened, kBusyMilliseconds);
  }

  Rows run(const std::string& sql, const std::vector<std::string>& arguments) override {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr));
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
    for (size_t index = 0; index < arguments.size(); ++index) {
      const int place = sqlite3_bind_parameter_index(prepared, fmt::format("${}", index + 1).c_str());
      check(sqlite3_bind_text64(prepared, place, arguments[index].data(), arguments[index].size(), SQLITE_STATIC,
                                SQLITE_UTF8));
    }
    Rows rows;
    while (check(sqlite3_step(prepared)) == SQLITE_ROW) {
      rows.emplace_back();
      for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(prepared, column));
        rows.back().emplace_back(text ? text : "");
      }
    }
    return rows;
  }

  void begin() override { run("BEGIN IMMEDIATE", {}); }

 private:
  int check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    const std::string message =
        fmt::format("cannot use the catalog \"{}\": {}", path_, sqlite3_errmsg(connection_.get()));
    if (status == SQLITE_BUSY || status == SQLITE_IOERR || status == SQLITE_FULL) throw NetworkError(message);
    refuse("IO Error: {}", message);
  }

  const std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

}  // namespace

std::unique_ptr<SqlConnection> connectToSqlite(const std::string& path) {
  return std::make_unique<SqliteConnection>(path);
}

}  // namespace bobbin::iceberg
