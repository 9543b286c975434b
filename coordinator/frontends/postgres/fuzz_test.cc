// Seeded fuzzing of what reads a client's bytes. BOBBIN_FUZZ_ROUNDS runs more, best with --config=asan.

#include <gtest/gtest.h>

#include <random>

#include "coordinator/frontends/postgres/command.h"
#include "coordinator/service/scram.h"
#include "protocol/result_format.h"

namespace bobbin::postgres {
namespace {

using namespace std::string_literals;

// NOLINTNEXTLINE(bugprone-random-generator-seed): fixed seeds let a failure be replayed.
class ClientFuzz : public testing::Test {
 protected:
  void repeat(const std::function<void()>& round) {
    const char* rounds = std::getenv("BOBBIN_FUZZ_ROUNDS");
    for (int seed = 0; seed < (rounds ? std::stoi(rounds) : 3000) && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      random_.seed(seed);
      round();
    }
  }

  size_t below(size_t limit) { return random_() % limit; }

  std::string damaged(std::string bytes) {
    const std::string telling = "\0\xFF\x7F\1();'\"$,\\\n"s;
    for (size_t edits = 1 + below(3); edits-- > 0 && !bytes.empty();) {
      const char byte = below(2) == 0 ? telling[below(telling.size())] : static_cast<char>(random_());
      bytes.replace(below(bytes.size()), below(3) == 0 ? below(12) : 1, below(2), byte);
    }
    return bytes;
  }

  /// Whole, it is read. Damaged, it is read or refused as the client's fault.
  void survives(const std::string& whole, const std::function<void(const std::string&)>& read) {
    EXPECT_NO_THROW(read(whole));
    repeat([&] {
      try {
        read(damaged(whole));
      } catch (const std::exception& error) {
        EXPECT_STRNE(SqlError::from(error).code, "XX000") << error.what();
      }
    });
  }

 private:
  std::mt19937_64 random_;
};

TEST_F(ClientFuzz, Messages) {
  survives("s\0SELECT $1\0\0\1\0\0\0\x17"s, ParseMessage::from);
  survives("p\0s\0\0\2\0\1\0\0\0\2\0\0\0\1x\xFF\xFF\xFF\xFF\0\1\0\1"s, BindMessage::from);
  survives("Sname\0"s, Subject::from);
  survives("p\0\0\0\0\5"s, ExecuteMessage::from);
  survives("user\0ada\0options\0-c a=b\0\0"s, startupParametersOf);
}

TEST_F(ClientFuzz, Scram) {
  const ScramVerifier verifier = scramVerifierOf("password", "salt", 1);
  survives("n,,n=,r=a", [&](const std::string& first) { ScramExchange(verifier, "b").challenge(first); });
  survives("c=biws,r=ab,p=" + std::string(43, 'A') + "=", [&](const std::string& last) {
    ScramExchange exchange(verifier, "b");
    exchange.challenge("n,,n=,r=a");
    EXPECT_FALSE(exchange.verify(last));
  });
}

TEST_F(ClientFuzz, Commands) {
  for (const char* sql : {"BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY; RELEASE s; END AND CHAIN",
                          "SET LOCAL a.b TO -1, E'\\x41'; RESET ALL",
                          "DECLARE c BINARY CURSOR WITH HOLD FOR (FROM t); FETCH RELATIVE -2 FROM c; CLOSE ALL",
                          "COPY (SELECT $1) TO STDOUT (FORMAT csv, FORCE_QUOTE *); COPY a.b (c) FROM STDIN BINARY"}) {
    survives(sql, parseCommands);
  }
}

TEST_F(ClientFuzz, DamagedCopyData) {
  using enum CopyOptions::Format;
  const auto reading = [](const CopyOptions& options) {
    return [=](const std::string& data) {
      CopyReader reader(options, 2);
      reader.add(data);
      reader.finish();
    };
  };
  survives("a\\\tb\t\\N\r\n\\101\t\\x4\n\\.\n", reading({Text}));
  survives("\"a\"\"\n\",\r\n\"\",b", reading({.format = Csv, .delimiter = ','}));
  survives(std::string(kBinaryCopyHeader) + "\0\2\0\0\0\1x\xFF\xFF\xFF\xFF\xFF\xFF"s, reading({Binary}));
}

TEST_F(ClientFuzz, WhatCopyWritesIsReadBackInPiecesOfAnySize) {
  repeat([&] {
    const bool isCsv = below(2) == 0;
    const CopyOptions options{isCsv ? CopyOptions::Format::Csv : CopyOptions::Format::Text,
                              false,
                              ',',
                              isCsv ? "" : "\\N",
                              '"',
                              "\"\\"[below(2)]};
    std::string data;
    std::string expected;
    for (size_t row = below(5); row-- > 0;) {
      std::array<std::string, 2> texts;
      std::vector<std::optional<std::string_view>> cells;
      for (std::string& text : texts) {
        for (size_t length = below(4); length-- > 0;) text += "N.,\"\\\r\n\t"[below(8)];
        cells.push_back(below(5) == 0 ? std::nullopt : std::optional<std::string_view>(text));
        appendCell(expected, cells.back());
      }
      appendCopyLine(data, cells, options);
    }
    CopyReader reader(options, 2);
    for (size_t at = 0, size = 1 + below(6); at < data.size(); at += size) reader.add(data.substr(at, size));
    reader.finish();
    EXPECT_EQ(reader.takeCells(), expected) << data;
  });
}

}  // namespace
}  // namespace bobbin::postgres
