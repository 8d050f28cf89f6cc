#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>

#include "files.hpp"

namespace tercet::test {
namespace {

std::vector<std::uint64_t> bits_of(const Array& x) {
  std::vector<std::uint64_t> bits;
  for (const double value : x.to_vector<double>()) {
    bits.push_back(std::bit_cast<std::uint64_t>(value));
  }
  return bits;
}

class Write : public Files {
 protected:
  Array round_trip(const Array& x, std::string_view name) const {
    io::save(at(name), x);
    return io::load_dense(at(name));
  }
};

TEST_F(Write, DoublesReadBackToTheSameBits) {
  using limits = std::numeric_limits<double>;
  Reals values{-0.0,          limits::infinity(),   -limits::infinity(), limits::quiet_NaN(),
               limits::max(), limits::denorm_min(), -limits::min(),      0.1};
  std::mt19937_64 random(1);
  while (values.size() < 140'000) {  // more than one block
    const auto value = std::bit_cast<double>(random());
    if (!std::isnan(value)) values.push_back(value);
  }
  const Array x = asarray(values, {350, 400});
  for (const char* name : {"x.mtx", "x.npy", "x.mtx.gz", "X.NPY.GZ"}) {
    EXPECT_TRUE(bits_of(round_trip(x, name)) == bits_of(x)) << name;
  }
  EXPECT_TRUE(content_of(at("X.NPY.GZ")).starts_with("\x1f\x8b"));
}

TEST_F(Write, EveryDtypeKeepsItsValues) {
  for (int i = 0; i < dtype_count; ++i) {
    const auto dtype = static_cast<DType>(i);
    const double large = dtype == DType::float8_e4m3fn ? 448 : 1e19;
    const Array x = asarray({0.0, 0.1, 100.7, -3.0, large, 6.0}, {2, 3}, {.dtype = dtype});
    for (const char* name : {"x.mtx", "x.npy"}) {
      EXPECT_TRUE(all(equal(round_trip(x, name), x)).item<bool>()) << name << to_string(dtype);
    }
    const bool widened = dtype == DType::bfloat16 || is_float8(dtype);
    EXPECT_EQ(round_trip(x, "x.npy").dtype(), widened ? DType::float32 : dtype);
  }
}

TEST_F(Write, ViewsAreWrittenByTheirValues) {
  const Array x = asarray({1.0, 2.0, 3.0, 4.0, 5.0, 6.0}, {2, 3});
  for (const Array& view : {x.T(), x.slice(1, {.step = -2}), x.slice(0, {.start = 1}),
                            x.slice(0, {.stop = 0}), broadcast_to(x[0], {4, 3})}) {
    for (const char* name : {"x.mtx", "x.npy"}) {
      const Array back = round_trip(view, name);
      EXPECT_EQ(back.shape(), view.shape());
      EXPECT_EQ(back.to_vector<double>(), view.to_vector<double>());
    }
  }
  EXPECT_EQ(round_trip(x[0], "x.mtx").shape(), (Shape{3, 1}));
  EXPECT_EQ(round_trip(x[0][0], "x.npy").shape(), Shape{});
}

TEST_F(Write, SparseMatricesKeepStoredZerosInEveryFormat) {
  const Array values = asarray(Complexes{{1, 2}, 0, {-3, 0.5}}, {3});
  const auto a =
      sparse::coo_array(values, asarray({0, 0, 1}, {3}), asarray({1, 2, 0}, {3}), {2, 4});
  for (const Format format : {Format::csr, Format::csc, Format::coo}) {
    io::save(at("a.mtx"), a.asformat(format));
    const auto back = io::load_sparse(at("a.mtx"));
    EXPECT_EQ(back.shape(), a.shape());
    EXPECT_EQ(back.col().to_vector<int>(), (std::vector{1, 2, 0}));
    EXPECT_TRUE(all(equal(back.data(), values)).item<bool>());
  }
}

TEST_F(Write, WhatAFormatCannotHoldIsRefusedAndNothingIsLeft) {
  EXPECT_TRUE(throws<ArgumentError>(".mtx, .npy", [&] { io::save(at("a.txt"), five()); }));
  EXPECT_TRUE(throws<ArgumentError>("[1, 1, 1]", [&] { io::save(at("a.mtx"), ones({1, 1, 1})); }));
  EXPECT_TRUE(throws<ArgumentError>("no sparse",
                                    [&] { io::save(at("a.npy"), sparse::from_dense(five())); }));
  EXPECT_TRUE(throws<FileError>("No such file", [&] { io::output_format(at("none/a.mtx")); }));
  EXPECT_EQ(io::output_format(at("a.npy.gz")), io::FileFormat::npy);
  EXPECT_EQ(file_count(), 0);
}

TEST_F(Write, AnInterruptedWriteLeavesTheOldFileAndNothingElse) {
  const fs::path path = file("old", "a.npy");
  const Array x = ones({10});
  const InterruptScope scope([] { throw Cancelled("stopped"); });
  EXPECT_THROW(io::save(path, x), Cancelled);
  EXPECT_EQ(content_of(path), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Write, ASetReplacesItsFilesOnlyOnCommit) {
  file("old");
  for (const bool commits : {false, true}) {
    {
      io::FileSet files;
      files.save(at("a.mtx"), five());
      files.save_bytes(at("b.txt"), "new");
      EXPECT_EQ(content_of(at("a.mtx")), "old");
      if (commits) files.commit();
    }
    EXPECT_EQ(content_of(at("a.mtx")), commits ? five_text : "old");
    EXPECT_EQ(file_count(), commits ? 2 : 1);
  }
}

TEST_F(Write, ASetThatFailsOnItsLastFilePutsTheOthersBack) {
  file("old");
  io::FileSet files;
  for (const char* name : {"a.mtx", "b.mtx", "c.mtx"}) files.save(at(name), five());
  fs::create_directory(at("c.mtx"));
  EXPECT_TRUE(throws<FileError>("c.mtx: cannot replace", [&] { files.commit(); }));
  EXPECT_EQ(content_of(at("a.mtx")), "old");
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Write, NamesMayBeInAnyScript) {
  EXPECT_EQ(round_trip(five(), "données-行列.mtx").item<double>(), 5);
  EXPECT_TRUE(fs::directory_iterator(at("."))->path().filename().u8string() ==
              u8"données-行列.mtx");
}

TEST_F(Write, ASetRefusesTwoSpellingsOfOneName) {
  file("old");
  io::FileSet files;
  files.save(at("a.mtx"), five());
  EXPECT_TRUE(throws<ArgumentError>("are one file", [&] { files.save(at("./a.mtx"), five()); }));
}

}  // namespace
}  // namespace tercet::test
