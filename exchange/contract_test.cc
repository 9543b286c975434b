// What every ExchangeManager must do. Set BOBBIN_TEST_S3_ENDPOINT, with a bucket named `contract`, to test S3 instead.

#include <gmock/gmock.h>

#include <thread>

#include "common/error.h"
#include "common/units.h"
#include "exchange/local/local_exchange_manager.h"
#include "exchange/local/pull_service.h"
#include "exchange/shuffle_index.h"
#include "exchange/spool/spool_exchange_manager.h"

namespace bobbin {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;
using Pages = std::vector<std::string>;

class ExchangeContract : public testing::TestWithParam<std::string> {
 protected:
  ExchangeContract() {
    if (GetParam() == "spool" || GetParam() == "s3") {
      manager_ = std::make_unique<SpoolExchangeManager>(storages_, root_);
      return;
    }
    Listener listener = Listener::open({"127.0.0.1", 0});
    address_ = listener.endpoint.toString();
    server_.emplace(
        std::move(listener),
        http::ServerOptions{.authorize = [this](const http::Request& request) { return pulls_.authorize(request); },
                            .handle = [this](const http::Request& request,
                                             http::Responder& responder) { pulls_.handle(request, responder); }});
    manager_ = std::make_unique<LocalExchangeManager>(LocalExchangeManager::Options{
        root_,
        [this](const ExchangeContext& exchange) { removeTree(fs::path(root_) / exchangeDirectory(exchange)); },
        {.jobToken = [this](const JobId& job) { return secret_.jobToken(job); },
         .readAheadBytes = 4 * kKiB,
         .isNear = [](const std::string&) { return GetParam() == "local"; }}});
  }

  ~ExchangeContract() override {
    exchange_.reset();
    manager_.reset();
    storage().removeDirectory(root_);
  }

  Storage& storage() { return storages_.of(root_); }

  void open(uint32_t sinks, uint32_t partitions) {
    exchange_ = manager_->createExchange({"job", 0}, partitions, true);
    for (TaskIndex task = 0; task < sinks; ++task) exchange_->addSink(task);
    exchange_->noMoreSinks();
    sinks_ = {0, sinks};
  }

  std::unique_ptr<ExchangeSink> start(TaskIndex task, AttemptNumber attempt) {
    return manager_->createSink(exchange_->instantiateSink({task}, attempt));
  }
  SinkVerdict finish(ExchangeSink& sink, TaskIndex task, AttemptNumber attempt) {
    return exchange_->sinkFinished({task, attempt, address_}, sink.finish());
  }

  SinkVerdict write(TaskIndex task, AttemptNumber attempt, const Pages& pages) {
    const auto sink = start(task, attempt);
    for (const std::string& page : pages) sink->add(0, page);
    return finish(*sink, task, attempt);
  }

  std::unique_ptr<ExchangeSource> sourceOf(IndexRange partitions) {
    std::unique_ptr<ExchangeSource> source = manager_->createSource();
    source->addSourceHandles(exchange_->getSourceHandles(partitions, sinks_));
    source->noMoreSourceHandles();
    return source;
  }

  Pages read(IndexRange partitions = {0, 1}) {
    const auto source = sourceOf(partitions);
    Pages pages;
    while (const std::optional<Page> page = source->read()) pages.emplace_back(page->view());
    EXPECT_TRUE(source->isFinished());
    return pages;
  }

  void damageSecondSink(const std::function<void(std::string&)>& damage) {
    const std::string path = root_ + "/" + shuffleFileName({"job", 0, 1, 2});
    const auto reader = storage().open(path);
    std::string bytes(reader->info().size, '\0');
    reader->readAt(bytes, 0);
    damage(bytes);
    const auto writer = storage().create(path);
    writer->write(bytes);
    writer->finish();
  }

  void expectSecondSinkLost() {
    try {
      read();
      ADD_FAILURE() << "the read succeeded";
    } catch (const Error& error) {
      EXPECT_EQ(error.failure().kind, ErrorKind::OutputLost) << error.what();
      EXPECT_EQ(error.failure().producer, (AttemptId{"job", 0, 1, 2}));
    }
  }

  const std::string root_ = (GetParam() == "s3" ? "s3://contract/" : testing::TempDir() + "/") + randomHex(8);
  Storages storages_{{GetParam() == "s3" ? std::getenv("BOBBIN_TEST_S3_ENDPOINT") : "", "us-east-1"}};
  const Secret secret_{"secret"};
  PullService pulls_{{root_}, secret_};
  std::optional<http::Server> server_;
  std::string address_;
  std::unique_ptr<ExchangeManager> manager_;
  std::unique_ptr<Exchange> exchange_;
  IndexRange sinks_;
};

TEST_P(ExchangeContract, KeepsPartitionsApartAndServesEachToAnyNumberOfReaders) {
  open(2, 3);
  for (const TaskIndex task : {0, 1}) {
    const auto sink = start(task, task + 1);
    sink->add(2, "c" + std::to_string(task));
    sink->add(0, "a" + std::to_string(task));
    EXPECT_FALSE(exchange_->allRequiredSinksFinished());
    finish(*sink, task, task + 1);
  }
  EXPECT_TRUE(exchange_->allRequiredSinksFinished());
  EXPECT_THAT(read({0, 1}), ElementsAre("a0", "a1"));
  EXPECT_THAT(read({0, 1}), ElementsAre("a0", "a1"));
  EXPECT_THAT(read({1, 2}), IsEmpty());
  EXPECT_THAT(read({1, 3}), ElementsAre("c0", "c1"));
}

TEST_P(ExchangeContract, RefusesAPartitionOutOfRange) {
  open(1, 2);
  EXPECT_THROW(start(0, 1)->add(2, "page"), std::logic_error);
}

TEST_P(ExchangeContract, DeliversOnlyTheRetryOfAnAttemptThatDied) {
  open(1, 1);
  start(0, 1)->add(0, "half written");
  const auto unreported = start(0, 2);
  unreported->add(0, "never reported");
  unreported->finish();
  write(0, 3, {"retry"});
  EXPECT_THAT(read(), ElementsAre("retry"));
}

TEST_P(ExchangeContract, DeliversOnlyTheFirstToFinishOfTwoAttemptsAtOnce) {
  open(1, 1);
  const auto slow = start(0, 1);
  const auto fast = start(0, 2);
  slow->add(0, "slow");
  fast->add(0, "fast");
  EXPECT_EQ(finish(*fast, 0, 2), SinkVerdict::Chosen);
  EXPECT_EQ(finish(*slow, 0, 1), SinkVerdict::Discarded);
  EXPECT_THAT(read(), ElementsAre("fast"));
}

TEST_P(ExchangeContract, TellsWhetherARerunDiffers) {
  open(1, 1);
  write(0, 1, {"a", "b"});
  exchange_->sinkLost({0});
  EXPECT_FALSE(exchange_->allRequiredSinksFinished());
  EXPECT_EQ(write(0, 2, {"a", "b"}), SinkVerdict::Chosen);
  exchange_->sinkLost({0});
  EXPECT_EQ(write(0, 3, {"b", "a"}), SinkVerdict::ChosenWithDifferentData);
  EXPECT_THAT(read(), ElementsAre("b", "a"));
}

TEST_P(ExchangeContract, KeepsOneWritersOrderAndReadsSinksInTaskOrder) {
  open(3, 2);
  Pages expected;
  for (const TaskIndex task : {2, 0, 1}) {
    const auto sink = start(task, task + 1);
    for (int page = 0; page < 400; ++page)
      sink->add(page % 2, std::to_string(1000 * task + page) + std::string(page * 100, 'x'));
    finish(*sink, task, task + 1);
  }
  for (int task = 0; task < 3; ++task) {
    for (int page = 1; page < 400; page += 2)
      expected.push_back(std::to_string(1000 * task + page) + std::string(page * 100, 'x'));
  }
  EXPECT_TRUE(read({1, 2}) == expected);
}

TEST_P(ExchangeContract, StoresNothingForAnEmptySinkAndTellsWhenARerunIsNotEmpty) {
  open(2, 1);
  write(0, 1, {});
  write(1, 2, {""});
  EXPECT_THAT(storage().list(root_), IsEmpty());
  EXPECT_THAT(read(), IsEmpty());
  exchange_->sinkLost({1});
  EXPECT_EQ(write(1, 3, {"a"}), SinkVerdict::ChosenWithDifferentData);
  EXPECT_THAT(read(), ElementsAre("a"));
  exchange_->sinkLost({1});
  EXPECT_EQ(write(1, 4, {}), SinkVerdict::ChosenWithDifferentData);
  EXPECT_THAT(read(), IsEmpty());
}

TEST_P(ExchangeContract, ReadsASinkOfVeryManyPages) {
  open(1, 1);
  Pages pages;
  while (pages.size() < 5000) pages.push_back(std::to_string(pages.size()));
  write(0, 1, pages);
  EXPECT_EQ(read(), pages);
}

TEST_P(ExchangeContract, TakesPagesFromManyThreads) {
  open(1, 1);
  const auto sink = start(0, 1);
  Pages pages;
  while (pages.size() < 8) pages.emplace_back(kMiB + pages.size(), 'p');
  {
    std::vector<std::jthread> writers;
    for (const std::string& page : pages) writers.emplace_back([&] { sink->add(0, page); });
  }
  finish(*sink, 0, 1);
  EXPECT_THAT(read(), UnorderedElementsAreArray(pages));
}

TEST_P(ExchangeContract, CarriesLargePagesThatDoNotCompressAndReportsTheirPlainSize) {
  open(1, 2);
  const auto sink = start(0, 1);
  Pages pages;
  for (const size_t size : {3 * kMiB, size_t{5}, 2 * kMiB + 1}) {
    sink->add(0, pages.emplace_back(randomHex(size)));
    sink->add(1, std::string(size, 'x'));
  }
  const SinkOutput output = sink->finish();
  EXPECT_THAT(output.partitionBytes, ElementsAre(10 * kMiB + 12, 5 * kMiB + 6));
  exchange_->sinkFinished({0, 1, address_}, output);
  EXPECT_TRUE(read() == pages);
  EXPECT_TRUE(sourceOf({0, 1})->read()->view() == pages[0]);
}

TEST_P(ExchangeContract, ReadsMoreSinksThanFitInOneRequest) {
  constexpr uint32_t kSinks = 600;
  open(kSinks, 1);
  Pages expected;
  for (TaskIndex task = 0; task < kSinks; ++task) write(task, task + 1, {expected.emplace_back(std::to_string(task))});
  EXPECT_EQ(read(), expected);
}

TEST_P(ExchangeContract, AbortLeavesNothingAndEndsTheSink) {
  open(1, 1);
  const auto sink = start(0, 1);
  sink->add(0, "page");
  sink->abort();
  sink->abort();
  EXPECT_THROW(sink->add(0, "late"), std::logic_error);
  EXPECT_THROW(sink->finish(), std::logic_error);
  EXPECT_THAT(storage().list(root_), IsEmpty());
}

TEST_P(ExchangeContract, NamesTheProducerOfDamagedOutput) {
  open(2, 1);
  write(0, 1, {"sound"});
  const std::vector<std::function<void(std::string&)>> damages{
      [](std::string& bytes) { bytes.back() ^= 1; }, [](std::string& bytes) { bytes[0] ^= 1; },
      [](std::string& bytes) { bytes.pop_back(); },  [](std::string& bytes) { bytes.erase(0, 1); },
      [](std::string& bytes) { bytes[20] ^= 1; },    [](std::string& bytes) { bytes.end()[-30] ^= 1; },
      [](std::string& bytes) { bytes.clear(); }};
  for (const auto& damage : damages) {
    write(1, 2, {"to be damaged"});
    damageSecondSink(damage);
    expectSecondSinkLost();
  }
}

TEST_P(ExchangeContract, NamesTheProducerOfMissingOutput) {
  open(2, 1);
  write(0, 1, {"sound"});
  exchange_->sinkFinished({1, 2, address_}, {});
  expectSecondSinkLost();
}

TEST_P(ExchangeContract, AClosedSourceNeverLooksComplete) {
  open(1, 1);
  write(0, 1, {"a", "b"});
  const auto source = sourceOf({0, 1});
  source->read();
  source->close();
  EXPECT_THROW(source->read(), Error);
  EXPECT_FALSE(source->isFinished());
}

TEST_P(ExchangeContract, CloseDeletesEveryInstance) {
  open(1, 1);
  write(0, 1, {"chosen"});
  write(0, 2, {"discarded"});
  exchange_->close();
  exchange_->close();
  exchange_.reset();
  manager_.reset();
  EXPECT_THAT(storage().list(root_), IsEmpty());
}

TEST_P(ExchangeContract, MakesNothingAfterShutdown) {
  EXPECT_FALSE(manager_->supportsConcurrentReadAndWrite());
  manager_->shutdown();
  EXPECT_THROW(manager_->createSource(), std::logic_error);
  EXPECT_THROW(manager_->createSink({{"job"}}), std::logic_error);
  EXPECT_THROW(manager_->createExchange({"job"}, 1, false), std::logic_error);
}

std::vector<std::string> implementations() {
  return std::getenv("BOBBIN_TEST_S3_ENDPOINT") ? std::vector<std::string>{"s3"}
                                                : std::vector<std::string>{"local", "remote", "spool"};
}

INSTANTIATE_TEST_SUITE_P(Each, ExchangeContract, testing::ValuesIn(implementations()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace bobbin
