#include "storage/local_storage.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/file.h"

namespace bobbin {
namespace {

class LocalStorageTest : public testing::Test {
 protected:
  LocalStorageTest() { storage_.makeDirectory(root_); }
  ~LocalStorageTest() override { storage_.removeDirectory(root_); }

  std::vector<std::string> namesStartingWith(const std::string& prefix) {
    std::vector<std::string> names;
    for (const ObjectInfo& object : storage_.list(root_, prefix)) names.push_back(object.path.substr(root_.size() + 1));
    return names;
  }

  const std::string root_ = testing::TempDir() + "local-storage";
  LocalStorage storage_;
};

TEST_F(LocalStorageTest, AnObjectAppearsWholeWhenFinished) {
  const auto writer = storage_.create(root_ + "/a");
  writer->write("head ", "body");
  EXPECT_EQ(storage_.open(root_ + "/a"), nullptr);
  writer->finish();
  const auto reader = storage_.open(root_ + "/a");
  EXPECT_EQ(reader->info().size, 9);
  std::string text(4, '\0');
  reader->readAt(text, 5);
  EXPECT_EQ(text, "body");
}

TEST_F(LocalStorageTest, AnUnfinishedWriterLeavesNothing) {
  storage_.create(root_ + "/a")->write("lost");
  storage_.stage(root_ + "/b", root_ + "/c")->write("lost");
  EXPECT_TRUE(fs::is_empty(root_));
}

TEST_F(LocalStorageTest, AReaderNoticesThatItsFileChanged) {
  replaceFile(root_ + "/a", "four");
  const auto reader = storage_.open(root_ + "/a");
  reader->requireUnchanged();
  std::string text(4, '\0');
  EXPECT_THAT([&] { reader->readAt(text, 1); }, testing::ThrowsMessage<Error>(testing::HasSubstr("damaged")));
  fs::resize_file(root_ + "/a", 2);
  EXPECT_THAT([&] { reader->readAt(text, 0); }, testing::ThrowsMessage<Error>(testing::HasSubstr("changed")));
}

TEST_F(LocalStorageTest, ADirectoryIsNoObject) { EXPECT_THROW(storage_.open(root_), Error); }

TEST_F(LocalStorageTest, AListingIsSortedAndDeepAndKeepsToItsPrefix) {
  storage_.makeDirectory(root_ + "/b/empty");
  for (const char* name : {"/c", "/b/x", "/ba", "/a"}) replaceFile(root_ + name, "");
  EXPECT_THAT(namesStartingWith(""), testing::ElementsAre("a", "b/x", "ba", "c"));
  EXPECT_THAT(namesStartingWith("b"), testing::ElementsAre("b/x", "ba"));
  EXPECT_TRUE(storage_.list(root_ + "/missing", "").empty());
}

TEST_F(LocalStorageTest, ASubdirectoryNeedsItsParentAndMayExist) {
  EXPECT_THROW(storage_.makeSubdirectory(root_ + "/a/b"), std::system_error);
  EXPECT_TRUE(fs::is_empty(root_));
  storage_.makeSubdirectory(root_ + "/a");
  storage_.makeSubdirectory(root_ + "/a");
  EXPECT_TRUE(fs::is_directory(root_ + "/a"));
  replaceFile(root_ + "/file", "");
  EXPECT_THROW(storage_.makeSubdirectory(root_ + "/file"), std::system_error);
}

}  // namespace
}  // namespace bobbin
