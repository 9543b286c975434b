#include "coordinator/frontends/postgres/command.h"

#include "coordinator/frontends/postgres/settings.h"
#include "coordinator/frontends/postgres/token_cursor.h"

namespace bobbin::postgres {
namespace {

using What = decltype(Command::what);

std::string upperCase(std::string word) {
  for (char& c : word) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return word;
}

Sql forPlanner(TokenCursor in) {
  Sql sql{in.rest(), in.peek().begin, upperCase(in.peek().text)};
  in.next();
  while (in.accept({"or", "replace"}) || in.accept("temp") || in.accept("temporary") || in.accept("unique") ||
         in.accept("session")) {
  }
  if (sql.verb == "CREATE" || sql.verb == "DROP" || sql.verb == "ALTER") sql.verb += " " + upperCase(in.peek().text);
  if (sql.verb == "TRUNCATE") sql.verb += " TABLE";
  if (sql.verb == "PREPARE" || (sql.verb == "SET" && (in.peek(1).is("=") || in.peek(1).is("to"))))
    sql.subject = in.peek().text;
  return sql;
}

std::vector<Assignment> transactionModes(TokenCursor& in, const std::string& prefix) {
  std::vector<Assignment> modes;
  for (; !in.isAtEnd(); in.accept(",")) {
    if (in.accept({"isolation", "level"})) {
      std::string level = in.name();
      if (level != "serializable") level += " " + in.name();
      modes.push_back({prefix + "isolation", level});
    } else if (const bool onlyReads = in.accept({"read", "only"}); onlyReads || in.accept({"read", "write"})) {
      modes.push_back({prefix + "read_only", onlyReads ? "on" : "off"});
    } else {
      in.accept("not");
      in.expect("deferrable");
    }
  }
  return modes;
}

std::optional<What> transactionCommand(TokenCursor in) {
  using enum TransactionCommand::Kind;
  static const std::map<std::string, TransactionCommand::Kind> kKinds = {
      {"begin", Begin},       {"start", Begin},    {"commit", Commit},       {"end", Commit},
      {"rollback", Rollback}, {"abort", Rollback}, {"savepoint", Savepoint}, {"release", Release}};
  const auto found = kKinds.find(in.next().text);
  if (found == kKinds.end()) return std::nullopt;
  TransactionCommand command{found->second};
  if (command.kind < Savepoint && !in.accept("transaction")) in.accept("work");
  if (command.kind == Rollback && in.accept("to")) command.kind = RollbackTo;
  if (command.kind == Begin) {
    command.modes = transactionModes(in, "transaction_");
  } else if (command.kind >= Savepoint) {
    if (in.peek(1).isName()) in.expect("savepoint");
    command.savepoint = in.name();
  } else if (!in.accept({"and", "no", "chain"})) {
    command.chains = in.accept({"and", "chain"});
  }
  in.expectEnd();
  return command;
}

std::optional<What> setCommand(TokenCursor in) {
  const bool resets = in.accept("reset");
  if (!resets && !in.accept("set")) return std::nullopt;
  SetCommand command{resets ? "RESET" : "SET"};
  if (resets && in.accept("all")) return ForgetCommand{ForgetCommand::Kind::Settings, "RESET"};
  if (in.accept({"session", "characteristics", "as", "transaction"}))
    return SetCommand{"SET", transactionModes(in, "default_transaction_")};
  command.isLocal = in.accept("local");
  if (!command.isLocal) in.accept("session");
  if (in.accept("transaction")) return SetCommand{"SET", transactionModes(in, "transaction_")};
  std::string name = in.accept({"time", "zone"}) ? Settings::kTimeZone : in.accept("names") ? "client_encoding" : "";
  if (name.empty()) {
    if (!in.peek().isName()) return std::nullopt;
    for (name = in.name(); in.accept(".");) name += "." + in.name();
    if (!Settings::has(name)) return std::nullopt;
    if (!resets && !in.accept("to")) in.expect("=");
  }
  std::optional<std::string> value;
  if (!resets && !in.accept("default") && !in.accept("local")) {
    for (value = in.value(); !in.isAtEnd(); *value += in.value()) *value += in.accept(",") ? ", " : "";
  }
  in.expectEnd();
  command.assignments = {{name, value}};
  return command;
}

std::optional<What> forgetCommand(TokenCursor in) {
  using enum ForgetCommand::Kind;
  ForgetCommand command;
  if (in.accept("discard")) {
    if (in.accept("all")) {
      command = {Everything, "DISCARD ALL"};
    } else if (in.accept("temp") || in.accept("temporary")) {
      command = {TemporaryTables, "DISCARD TEMP"};
    } else if (in.peek().is("plans") || in.peek().is("sequences")) {
      command = {Nothing, "DISCARD " + upperCase(in.name())};
    } else {
      in.refuse();
    }
  } else if (in.accept("unlisten")) {
    in.next();
    command = {Nothing, "UNLISTEN"};
  } else if (const bool closes = in.accept("close");
             closes || in.accept({"deallocate", "prepare"}) || in.accept("deallocate")) {
    command = {closes ? Cursor : Statement, closes ? "CLOSE CURSOR" : "DEALLOCATE"};
    in.accept("all") ? void(command.verb += " ALL") : void(command.name = in.name());
  } else {
    return std::nullopt;
  }
  in.expectEnd();
  return command;
}

std::optional<What> declareCommand(TokenCursor in) {
  if (!in.accept("declare")) return std::nullopt;
  DeclareCommand command{in.name()};
  while (!in.accept("cursor")) {
    if (in.accept("binary")) {
      command.isBinary = true;
    } else if (!in.accept("insensitive") && !in.accept("asensitive") && !in.accept({"no", "scroll"})) {
      in.expect("scroll");
    }
  }
  command.isHeld = !in.accept({"without", "hold"}) && in.accept({"with", "hold"});
  in.expect("for");
  command.query = forPlanner(in);
  return command;
}

std::optional<What> fetchCommand(TokenCursor in) {
  using enum FetchCommand::Direction;
  FetchCommand command{.onlyMoves = in.accept("move")};
  if (!command.onlyMoves && !in.accept("fetch")) return std::nullopt;
  const auto readCount = [&]() -> int64_t {
    if (in.accept("all")) return FetchCommand::kAll;
    if (in.peek().isName()) return 1;
    const std::optional<int32_t> count = toInteger<int32_t>(in.value());
    if (!count) in.refuse();
    return *count;
  };
  // The last word is the cursor's name, whatever it is.
  const auto says = [&](std::string_view word) {
    return !in.peek(1).is(";") && !in.peek(1).text.empty() && in.accept(word);
  };
  if (const bool isAbsolute = says("absolute"); isAbsolute || says("relative")) {
    command.direction = isAbsolute ? Absolute : Relative;
    command.count = readCount();
  } else if (const bool isFirst = says("first"); isFirst || says("last")) {
    command.direction = Absolute;
    command.count = isFirst ? 1 : -1;
  } else if (says("prior") || says("backward")) {
    command.count = -readCount();
  } else {
    if (!says("next")) says("forward");
    command.count = readCount();
  }
  if (!in.accept("from")) in.accept("in");
  command.cursor = in.name();
  in.expectEnd();
  return command;
}

/// In parentheses and with commas, or in the older way, with neither.
StringMap copyOptionsAsWritten(TokenCursor outer) {
  outer.accept("with");
  const bool isListed = outer.peek().is("(");
  TokenCursor in = isListed ? outer.inside() : outer;
  if (isListed) outer.expectEnd();
  StringMap options;
  for (; !in.isAtEnd(); in.accept(",")) {
    const std::string name = in.accept({"force", "quote"}) ? "force_quote" : in.name();
    in.accept("as");
    if (!isListed && (name == "csv" || name == "binary")) {
      options["format"] = name;
    } else if (in.isAtEnd() || in.peek().is(",") || (!isListed && name == "header")) {
      options[name] = "true";
    } else if (in.peek().is("(")) {
      options[name] = in.inside().rest();
    } else {
      options[name] = in.accept("*") ? "*" : in.value();
    }
  }
  return options;
}

CopyOptions copyOptions(StringMap given) {
  using enum CopyOptions::Format;
  const auto take = [&](const std::string& name, const std::string& otherwise) {
    const auto found = given.extract(name);
    return found ? found.mapped() : otherwise;
  };
  const auto character = [&](const std::string& name, char otherwise) {
    const std::string text = take(name, {otherwise});
    if (text.size() != 1 || text == "\n" || text == "\r")
      throw SqlError(state::kBadValue, "COPY's {} must be one byte, and no line's end", name);
    return text[0];
  };
  const std::string format = toLower(take("format", "text"));
  if (format != "text" && format != "csv" && format != "binary")
    throw SqlError(state::kBadValue, "with STDIN and STDOUT, COPY's format is text, csv or binary, not \"{}\"", format);
  CopyOptions options{format == "csv" ? Csv : format == "text" ? Text : Binary};
  if (options.format != Binary) {
    const std::string header = toLower(take("header", "false"));
    options.hasHeader = header == "1" || header == "on" || (header != "0" && header != "off" && parseBool(header));
    options.delimiter = character("delimiter", options.format == Csv ? ',' : '\t');
    options.null = take("null", options.format == Csv ? "" : "\\N");
  }
  if (options.format == Csv) {
    options.quote = character("quote", '"');
    options.escape = character("escape", options.quote);
    options.quotesAll =
        given.contains("force_quote") && given.at("force_quote") == "*" && given.erase("force_quote") > 0;
  }
  if (options.delimiter == (options.format == Csv ? options.quote : '\\'))
    throw SqlError(state::kBadValue, "COPY cannot have that delimiter");
  const std::string encoding = toLower(take("encoding", "utf8"));
  if (encoding != "utf8" && encoding != "utf-8") throw SqlError(state::kNotSupported, "COPY's encoding must be UTF8");
  take("freeze", "");
  if (!given.empty())
    throw SqlError(state::kNotSupported, "COPY in the {} format does not take that {} here", format,
                   upperCase(given.begin()->first));
  return options;
}

std::optional<What> copyCommand(TokenCursor in) {
  if (!in.accept("copy")) return std::nullopt;
  const TokenCursor start = in;
  CopyCommand command;
  if (in.peek().is("(")) {
    command.query = forPlanner(in.inside());
  } else {
    while (in.next().isName() && in.accept(".")) {
    }
    const std::string table = start.textUpTo(in);
    command.query.text = fmt::format("SELECT {} FROM {}", in.peek().is("(") ? in.inside().rest() : "*", table);
  }
  const std::string target = start.textUpTo(in);
  if (!start.peek().is("(") && in.accept({"from", "stdin"})) {
    command.target = target;
  } else if (!in.accept({"to", "stdout"})) {
    return std::nullopt;
  }
  command.options = copyOptions(copyOptionsAsWritten(in));
  return command;
}

What commandAt(const TokenCursor& in) {
  if (in.peek().kind != Token::Kind::Word) return forPlanner(in);
  for (const auto parse : {transactionCommand, setCommand, forgetCommand, declareCommand, fetchCommand, copyCommand}) {
    if (std::optional<What> what = parse(in)) return std::move(*what);
  }
  return forPlanner(in);
}

/// Whether there is only white space and comments. The lexer gives no token for what it cannot read.
bool isBlank(const std::string& sql) {
  const Tokens withEnd(sql + "\n;");
  return withEnd.size() == 1 && withEnd[0].begin == sql.size() + 1;
}

}  // namespace

bool Command::endsFailure() const {
  using enum TransactionCommand::Kind;
  const auto* control = std::get_if<TransactionCommand>(&what);
  return what.index() == 0 ||
         (control && (control->kind == Commit || control->kind == Rollback || control->kind == RollbackTo));
}

std::vector<Command> parseCommands(const std::string& sql) {
  if (sql.size() > JobSpec::kMaxScriptBytes)
    throw SqlError(state::kOverLimit, "the SQL is over the limit of {}", formatBytes(JobSpec::kMaxScriptBytes));
  const Tokens tokens(sql);
  std::vector<Command> commands;
  for (size_t first = 0, end = 0; first <= tokens.size(); first = ++end) {
    size_t parameters = 0;
    for (; end < tokens.size() && !tokens[end].is(";"); ++end)
      parameters = std::max(parameters, tokens[end].parameterNumber());
    const size_t begin = first == 0 ? 0 : tokens[first - 1].end;
    if (first < end) {
      commands.push_back({commandAt({sql, tokens, first, end}), tokens[first].is("prepare") ? 0 : parameters});
    } else if (end == tokens.size() && !isBlank(sql.substr(begin))) {
      commands.push_back({Sql{sql.substr(begin), begin}});
    }
  }
  return commands;
}

}  // namespace bobbin::postgres
