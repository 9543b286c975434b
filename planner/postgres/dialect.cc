#include "planner/postgres/dialect.h"

#include <fmt/format.h>

#include <set>

#include "common/text.h"
#include "common/units.h"
#include "duckdb/parser/keyword_helper.hpp"
#include "planner/postgres/values.h"

namespace bobbin::postgres {
namespace {

string literal(const string& text) { return duckdb::KeywordHelper::WriteQuoted(text, '\''); }

/// What stands for so many tokens.
struct Rewrite {
  size_t tokens = 0;
  string text;
};
using MaybeRewrite = std::optional<Rewrite>;

class Rules {
 public:
  Rules(const string& sql, const Tokens& tokens, const Translation::Surroundings& surroundings,
        std::vector<ClientValue>& arguments)
      : sql_(sql), tokens_(tokens), surroundings_(surroundings), arguments_(arguments) {}

  MaybeRewrite at(size_t index) {
    for (const auto rule :
         {&Rules::show, &Rules::qualifier, &Rules::patternMatch, &Rules::anyOfArray, &Rules::typedLiteral,
          &Rules::castParameter, &Rules::operand, &Rules::seriesAlias, &Rules::searchPath, &Rules::renamedCall}) {
      if (MaybeRewrite rewrite = (this->*rule)(index)) return rewrite;
    }
    return std::nullopt;
  }

 private:
  string written(size_t index) const {
    return sql_.substr(tokens_[index].begin, tokens_[index].end - tokens_[index].begin);
  }
  size_t pastCatalog(size_t index) const { return tokens_.spell(index, {"pg_catalog", "."}) ? index + 2 : index; }

  ClientValue* argumentAt(size_t index) {
    const size_t number = tokens_[index].parameterNumber();
    return number > 0 && number <= arguments_.size() ? &arguments_[number - 1] : nullptr;
  }

  MaybeRewrite show(size_t index) {
    if (index > 0 || !tokens_[0].is("show")) return std::nullopt;
    std::vector<string> words;
    for (size_t at = 1; at < tokens_.size(); ++at) words.push_back(tokens_[at].text);
    static const std::map<string, string> kPhrases = {{"time zone", "timezone"},
                                                      {"transaction isolation level", "transaction_isolation"},
                                                      {"session authorization", "session_authorization"}};
    const string phrase = join(words, " ");
    if (phrase == "all")
      return Rewrite{2, "SELECT name, setting, short_desc AS description FROM pg_settings ORDER BY lower(name)"};
    const string name = kPhrases.contains(phrase) ? kPhrases.at(phrase) : join(words, "");
    if (!surroundings_.isSetting(name)) return std::nullopt;
    return Rewrite{tokens_.size(), fmt::format("SELECT current_setting({})::VARCHAR AS {}", literal(name),
                                               duckdb::KeywordHelper::WriteQuoted(name, '"'))};
  }

  /// What Bobbin supplies is found by its bare name, and DuckDB's own functions and types have no other.
  MaybeRewrite qualifier(size_t index) {
    const Token& token = tokens_[index];
    if (token.is("collate") && tokens_[pastCatalog(index + 1)].text == "default")
      return Rewrite{pastCatalog(index + 1) + 1 - index};
    if (!token.isName() || !tokens_[index + 1].is(".") || tokens_[index - 1].is(".")) return std::nullopt;
    if (token.text == "pg_catalog" ||
        (token.text == "information_schema" && tokens_[index + 2].text.starts_with("_pg_")))
      return Rewrite{2};
    // Anywhere else it could be a table's alias.
    static const std::set<std::string_view> kBeforeTable = {"exists",     "from",  "into",   "join",
                                                            "references", "table", "update", "view"};
    const bool namesSchema = tokens_[index + 3].is(".") || kBeforeTable.contains(tokens_[index - 1].text);
    if (token.text == "public" && namesSchema && !surroundings_.hasSchema(token.text))
      return Rewrite{1, DEFAULT_SCHEMA};
    if (token.text == "pg_temp" || token.text == "pg_temp_1") return Rewrite{1, "temp"};
    return std::nullopt;
  }

  MaybeRewrite patternMatch(size_t index) {
    const bool isSpelledOut = tokens_.spell(index, {"operator", "(", "pg_catalog", "."}) && tokens_[index + 5].is(")");
    const Token& symbol = tokens_[isSpelledOut ? index + 4 : index];
    const size_t operand = index + (isSpelledOut ? 6 : 1);
    const bool ignoresCase = symbol.is("~*") || symbol.is("!~*");
    const bool isPostgres =
        ignoresCase || ((symbol.is("~") || symbol.is("!~")) && (isSpelledOut || surroundings_.readsCatalog));
    const Token& pattern = tokens_[operand];
    const bool isPlain = pattern.kind == Token::Kind::String || pattern.kind == Token::Kind::Parameter ||
                         pattern.kind == Token::Kind::Other;
    if (!isPostgres || !isPlain || tokens_[operand + 1].is("||"))
      return isSpelledOut ? MaybeRewrite({6, symbol.text}) : std::nullopt;
    return Rewrite{operand + 1 - index,
                   fmt::format("{}~ ('(?s{}).*(?:' || {} || ').*')", symbol.text.starts_with('!') ? "!" : "",
                               ignoresCase ? "i" : "", written(operand))};
  }

  /// Each element becomes a literal or a parameter of its own, and so takes the type of what it is compared with.
  MaybeRewrite anyOfArray(size_t index) {
    const bool isIn = tokens_.spell(index, {"=", "any", "("});
    const bool isNotIn = tokens_.spell(index, {"<>", "all", "("}) || tokens_.spell(index, {"!=", "all", "("});
    if (!(isIn || isNotIn) || !tokens_[index + 4].is(")")) return std::nullopt;
    const ClientValue* argument = argumentAt(index + 3);
    const bool isArgument = argument && argument->type == 0 && argument->format == CellFormat::Text;
    if (!isArgument && tokens_[index + 3].kind != Token::Kind::String) return std::nullopt;
    const auto elements = splitArray(isArgument ? argument->bytes : tokens_[index + 3].text);
    if (!elements) return std::nullopt;
    std::vector<string> items;
    for (const std::optional<string>& element : *elements) {
      if (element && isArgument) arguments_.push_back({.isNull = false, .bytes = *element});
      items.push_back(!element ? "NULL" : isArgument ? fmt::format("${}", arguments_.size()) : literal(*element));
    }
    return Rewrite{5, fmt::format("{} ({})", isIn ? "IN" : "NOT IN",
                                  items.empty() ? "SELECT NULL WHERE false" : join(items, ", "))};
  }

  MaybeRewrite typedLiteral(size_t index) {
    const Token& token = tokens_[index];
    if (token.kind != Token::Kind::String || !tokens_[index + 1].is("::")) return std::nullopt;
    size_t type = pastCatalog(index + 2);
    const bool isBytea = tokens_[type].is("bytea");
    const auto bytes = [](const string& text) {
      return literal(decodeCell(Type::withOid(static_cast<uint32_t>(Oid::Bytea)), CellFormat::Text, text).ToString());
    };
    if (isBytea && token.text.starts_with("\\x") && token.text.find('\\', 1) == string::npos)
      return Rewrite{1, bytes(token.text)};
    // The longest name of a type has four words.
    for (const size_t last = type + 4; type < last && tokens_[type].kind == Token::Kind::Word;) ++type;
    if (tokens_[type].is("(")) type = tokens_.partnerOf(type) + 1;
    const auto elements = tokens_.spell(type, {"[", "]"}) ? splitArray(token.text) : std::nullopt;
    if (!elements) return std::nullopt;
    std::vector<string> items;
    for (const std::optional<string>& element : *elements)
      items.push_back(!element ? "NULL" : isBytea ? bytes(*element) : literal(*element));
    return Rewrite{1, fmt::format("([{}])", join(items, ", "))};
  }

  /// DuckDB's `numeric` has three decimals, and its `float` four bytes.
  MaybeRewrite castParameter(size_t index) {
    ClientValue* argument = argumentAt(index);
    if (!argument || !tokens_[index + 1].is("::") || tokens_[index + 3].is("(") || tokens_[index + 3].is("["))
      return std::nullopt;
    if (tokens_[index + 2].is("float")) return Rewrite{3, written(index) + "::DOUBLE"};
    if (!tokens_[index + 2].is("numeric") && !tokens_[index + 2].is("decimal")) return std::nullopt;
    constexpr auto kNumeric = static_cast<uint32_t>(Oid::Numeric);
    if (argument->format == CellFormat::Text || argument->type == 0) argument->type = kNumeric;
    return argument->type == kNumeric ? MaybeRewrite({3, written(index)}) : std::nullopt;
  }

  /// DuckDB finds `n + '1'` ambiguous, so a number with no type gets one.
  MaybeRewrite operand(size_t index) {
    const auto isArithmetic = [](const Token& token) {
      return token.kind == Token::Kind::Symbol && token.text.size() == 1 &&
             string("+-*/%").find(token.text) != string::npos;
    };
    ClientValue* argument = argumentAt(index);
    if (!argument || argument->type != 0 || tokens_[index + 1].is("::")) return std::nullopt;
    if (!isArithmetic(tokens_[index - 1]) && !isArithmetic(tokens_[index + 1])) return std::nullopt;
    const string& text = argument->bytes;
    double number = 0;
    const bool isNumber =
        std::from_chars(text.data(), text.data() + text.size(), number).ptr == text.data() + text.size();
    if (argument->format == CellFormat::Text && isNumber)
      argument->type = static_cast<uint32_t>(toInteger<int32_t>(text)   ? Oid::Int4
                                             : toInteger<int64_t>(text) ? Oid::Int8
                                                                        : Oid::Numeric);
    return std::nullopt;
  }

  /// In PostgreSQL, `FROM generate_series(...) s` names the column too.
  MaybeRewrite seriesAlias(size_t index) {
    const Token& alias = tokens_[index];
    if (!surroundings_.readsCatalog || !alias.isName() || tokens_[index + 1].is("(")) return std::nullopt;
    const size_t close = index - (tokens_[index - 1].is("as") ? 2 : 1);
    if (!tokens_[close].is(")") || duckdb::KeywordHelper::IsKeyword(alias.text)) return std::nullopt;
    size_t at = tokens_.partnerOf(close) - 1;
    if (!tokens_[at].is("generate_series") && !tokens_[at].is("unnest") && !tokens_[at].is("generate_subscripts"))
      return std::nullopt;
    for (; at < tokens_.size() && !tokens_[at].is("select") && !tokens_[at].is("("); --at) {
      if (tokens_[at].is("from") || tokens_[at].is("join")) return Rewrite{1, fmt::format("{0}({0})", written(index))};
      if (tokens_[at].is(")")) at = std::min(at, tokens_.partnerOf(at));
    }
    return std::nullopt;
  }

  /// A macro can neither take any number of arguments, nor share its name with one of DuckDB's functions.
  MaybeRewrite renamedCall(size_t index) {
    if (tokens_.spell(index, {"to_timestamp", "("})) {
      const size_t close = tokens_.partnerOf(index + 1);
      if (tokens_[close - 2].is(",")) return Rewrite{1, "bobbin_pg_to_timestamp"};
    }
    if (tokens_.spell(index, {"json_build_object", "("})) return Rewrite{1, "json_object"};
    return tokens_.spell(index, {"json_build_array", "("}) ? MaybeRewrite({1, "json_array"}) : std::nullopt;
  }

  /// DuckDB takes one string, and only schemas that exist.
  MaybeRewrite searchPath(size_t index) {
    const bool isValue =
        tokens_[0].is("set") && index <= 4 && tokens_[index - 2].text == "search_path" && !tokens_[index].is("default");
    if (!isValue) return std::nullopt;
    std::vector<string> schemas;
    for (size_t at = index; at < tokens_.size(); ++at) {
      if (tokens_[at].is(",")) continue;
      for (const std::string_view part : split(tokens_[at].text, ',')) {
        const string name(trim(part));
        const bool isImplied = name == "$user" || name == "\"$user\"" || name == "pg_catalog" || name == "pg_temp";
        if (!isImplied) schemas.push_back(name == "public" && !surroundings_.hasSchema(name) ? DEFAULT_SCHEMA : name);
      }
    }
    return Rewrite{tokens_.size() - index, literal(join(schemas, ","))};
  }

  const string& sql_;
  const Tokens& tokens_;
  const Translation::Surroundings& surroundings_;
  std::vector<ClientValue>& arguments_;
};

}  // namespace

Translation::Translation(const string& sql, const Tokens& tokens, const Surroundings& surroundings,
                         std::vector<ClientValue>& arguments) {
  Rules rules(sql, tokens, surroundings, arguments);
  size_t copied = 0;
  const auto add = [&](std::string_view text, size_t upTo) {
    pieces_[sql_.size()] = {std::exchange(copied, upTo), upTo};
    sql_ += text;
  };
  const auto copy = [&](size_t upTo) { add(std::string_view(sql).substr(copied, upTo - copied), upTo); };
  for (size_t index = 0; index < tokens.size();) {
    const MaybeRewrite rewrite = rules.at(index);
    if (rewrite) {
      copy(tokens[index].begin);
      add(" " + rewrite->text + " ", tokens[index + rewrite->tokens - 1].end);
    }
    index += rewrite ? rewrite->tokens : 1;
  }
  copy(sql.size());
}

size_t Translation::originOf(size_t position) const {
  if (pieces_.empty()) return position;
  const auto& [start, origin] = *std::prev(pieces_.upper_bound(position));
  return std::min(origin.first + position - start, origin.second);
}

}  // namespace bobbin::postgres
