#pragma once

#include "coordinator/frontends/postgres/command.h"
#include "coordinator/frontends/postgres/rows.h"

namespace bobbin::postgres {

using Columns = std::vector<ClientColumn>;

struct PreparedStatement {
  std::string sql;
  Command command;
  /// 0 leaves a parameter's type to its place.
  std::vector<uint32_t> parameterTypes;
  /// What the client was last told of its result, and may still count on.
  std::optional<Columns> promised;

  size_t bytes() const { return (2 * sql.size()) + (parameterTypes.size() * sizeof(uint32_t)); }
};

/// A statement that has run, and what is left to send of it.
struct Outcome {
  std::string tag;
  /// Whether the tag ends in the number of rows that are sent.
  bool countsRows = false;
  Columns columns;
  /// A FETCH shares them with its cursor.
  std::shared_ptr<Rows> rows;
  int64_t rowsLeft = FetchCommand::kAll;
};

/// A statement with its values, or a cursor.
struct Portal {
  std::shared_ptr<PreparedStatement> statement;
  std::vector<ClientValue> arguments;
  std::vector<CellFormat> formats;
  std::optional<Outcome> outcome;
  /// Whether it outlasts its transaction.
  bool isHeld = false;

  size_t bytes() const {
    size_t total = statement->bytes();
    for (const ClientValue& argument : arguments) total += sizeof argument + argument.bytes.size();
    return total;
  }
};

/// A connection's statements, or its portals. The one with no name is replaced without a word. Calls throw a SqlError.
template <typename Item>
class Named {
 public:
  struct Terms {
    const char* noun;
    const char* ifMissing;
    const char* ifTaken;
    size_t most;
  };

  explicit Named(Terms terms) : terms_(terms) {}

  void add(const std::string& name, Item item) {
    constexpr size_t kMostBytes = 128 * kMiB;
    if (name.empty()) erase(name);
    if (items_.contains(name)) throw SqlError(terms_.ifTaken, "{} \"{}\" already exists", terms_.noun, name);
    const size_t bytes = name.size() + item.bytes();
    if (items_.size() >= terms_.most || bytes_ + bytes > kMostBytes)
      throw SqlError(state::kOverLimit, "a session may have {} {}s, of {} together", terms_.most, terms_.noun,
                     formatBytes(kMostBytes));
    bytes_ += bytes;
    items_[name] = {std::make_shared<Item>(std::move(item)), bytes};
  }

  /// Shared, since a statement may end its own portal.
  std::shared_ptr<Item> at(const std::string& name) const {
    if (!contains(name)) throw SqlError(terms_.ifMissing, "{} \"{}\" does not exist", terms_.noun, name);
    return items_.at(name).first;
  }
  bool contains(const std::string& name) const { return items_.contains(name); }

  void erase(const std::string& name) {
    if (const auto entry = items_.extract(name)) bytes_ -= entry.mapped().second;
  }
  void eraseIf(const std::function<bool(const std::string&, const Item&)>& goes) {
    std::erase_if(items_, [&](const auto& entry) {
      const bool isGoing = goes(entry.first, *entry.second.first);
      bytes_ -= isGoing ? entry.second.second : 0;
      return isGoing;
    });
  }

 private:
  const Terms terms_;
  std::map<std::string, std::pair<std::shared_ptr<Item>, size_t>> items_;
  size_t bytes_ = 0;
};

}  // namespace bobbin::postgres
