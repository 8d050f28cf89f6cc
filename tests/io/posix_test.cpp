// Pipes, links, descriptors and limits, which Windows lacks in this form.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "files.hpp"

namespace tercet::test {
namespace {

TEST_F(Files, AWaitToReadAPipeCanBeInterrupted) {
  ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
  const auto load = [&] {
    const Deadline deadline;
    io::load(at("pipe"));
  };
  EXPECT_THROW(load(), Cancelled);
  const int writer = open(at("pipe").c_str(), O_RDWR);
  ASSERT_EQ(write(writer, "1,2\n", 4), 4);
  EXPECT_THROW(load(), Cancelled);
  close(writer);
}

TEST_F(Files, AFailedWriteLeavesTheOldFileWhole) {
  const fs::path path = file("old");
  const Array x = ones({100, 100});
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const auto failed = throws<FileError>("a.mtx: cannot write", [&] { io::save(path, x); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(failed);
  EXPECT_EQ(content_of(path), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, AWaitToWriteAPipeCanBeInterrupted) {
  ASSERT_EQ(mkfifo(at("pipe.npy").c_str(), 0600), 0);
  const Array x = ones({1 << 18});
  const auto save = [&] {
    const Deadline deadline;
    io::save(at("pipe.npy"), x);
  };
  EXPECT_THROW(save(), Cancelled);
  const int reader = open(at("pipe.npy").c_str(), O_RDONLY | O_NONBLOCK);
  EXPECT_THROW(save(), Cancelled);
  close(reader);
}

TEST_F(Files, ASetRefusesTwoNamesOfOneFile) {
  fs::create_symlink("./a.mtx", at("link.mtx"));
  io::FileSet files;
  files.save(at("a.mtx"), five());
  EXPECT_TRUE(throws<ArgumentError>("are one file", [&] { files.save(at("link.mtx"), five()); }));
}

TEST_F(Files, LinksAreFollowedAndPermissionsKept) {
  const auto private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(file("old", "target"), private_file);
  fs::create_symlink("target", at("link.mtx"));
  io::save(at("link.mtx"), five());
  EXPECT_TRUE(fs::is_symlink(at("link.mtx")));
  EXPECT_EQ(content_of(at("target")), five_text);
  EXPECT_EQ(fs::status(at("target")).permissions(), private_file);

  fs::create_symlink("loop.mtx", at("loop.mtx"));
  EXPECT_THROW(io::save(at("loop.mtx"), five()), FileError);
}

TEST_F(Files, APipeIsWrittenDirectly) {
  ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
  const int reader = open(at("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  io::save(at("pipe"), five());
  std::string text(100, '\0');
  text.resize(read(reader, text.data(), text.size()));
  close(reader);
  EXPECT_EQ(text, five_text);
  EXPECT_TRUE(fs::is_fifo(at("pipe")));
}

TEST_F(Files, ADescriptorIsWrittenAtItsPosition) {
  const int log = open(file("first\n", "log").c_str(), O_WRONLY | O_APPEND);
  io::save("/dev/fd/" + std::to_string(log), five());
  close(log);
  EXPECT_EQ(content_of(at("log")), "first\n" + std::string(five_text));
}

}  // namespace
}  // namespace tercet::test
