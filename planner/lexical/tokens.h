#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bobbin {

struct Token {
  /// An escape string such as E'\n' counts as Other, with numbers and the end.
  enum class Kind : uint8_t { Word, QuotedName, String, Parameter, Symbol, Other };

  Kind kind = Kind::Other;
  size_t begin = 0;
  size_t end = 0;
  /// A word in lower case, a name or string without its quotes, a parameter without its $, and else as written.
  std::string text;

  /// Whether it is this word or symbol.
  bool is(std::string_view spelling) const { return (kind == Kind::Word || kind == Kind::Symbol) && text == spelling; }
  bool isName() const { return kind == Kind::Word || kind == Kind::QuotedName; }
  /// The n of $n; 0 for any other token, or an n over the protocol's limit.
  size_t parameterNumber() const;
};

/// SQL as DuckDB's lexer cuts it, up to the first thing that it cannot read.
class Tokens {
 public:
  explicit Tokens(const std::string& sql);

  /// Any index outside gives an empty token at the end of the SQL.
  const Token& operator[](size_t index) const { return index < all_.size() ? all_[index] : end_; }
  size_t size() const { return all_.size(); }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }

  /// Whether these words and symbols start at `index`.
  bool spell(size_t index, std::initializer_list<std::string_view> spellings) const;
  /// Of the parenthesis that pairs with the one at `index`; `size()` if none does.
  size_t partnerOf(size_t index) const { return index < size() ? partners_[index] : size(); }

 private:
  std::vector<Token> all_;
  std::vector<size_t> partners_;
  Token end_;
};

}  // namespace bobbin
