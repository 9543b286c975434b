#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "common/file.h"

struct sqlite3;
struct sqlite3_stmt;

namespace bobbin {

/// One connection to an SQLite file that only this process may use. Failures throw an `Error` of kind Disk. For one
/// thread.
class Database {
 public:
  /// Text is bound as bytes, so that it comes back exactly.
  using Argument = std::variant<int64_t, std::string_view>;
  /// Every value as text; NULL is empty.
  using Row = std::vector<std::string>;

  explicit Database(const fs::path& path);

  std::vector<Row> run(const std::string& sql, const std::vector<Argument>& arguments = {});
  /// All of `work` takes effect, or none.
  void transact(const std::function<void()>& work);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  [[noreturn]] void fail() const;

  const fs::path path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> prepared_;
};

}  // namespace bobbin
