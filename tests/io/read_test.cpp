#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "files.hpp"

namespace tercet::test {
namespace {

using namespace std::string_literals;

/// A Matrix Market file from the banner's last three words and lines separated by '/'.
std::string market(std::string text) {
  std::ranges::replace(text, '/', '\n');
  return "%%MatrixMarket matrix " + text + "\n";
}

std::string npy(const std::string& literal, std::string_view data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(literal.size());
  return "\x93NUMPY"s + version + '\0' + length + literal + std::string(data);
}

std::string literal(const std::string& descr, const std::string& shape, bool fortran = false) {
  return "{'descr': " + descr + ", 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }\n";
}

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

class Read : public Files {
 protected:
  Array dense(std::string_view content, const io::LoadOptions& options = {}) const {
    return io::load_dense(file(content), options);
  }
  Reals reals(std::string_view content) const { return dense(content).to_vector<double>(); }
  Complexes complexes(std::string_view content) const {
    return dense(content).to_vector<std::complex<double>>();
  }
  testing::AssertionResult refused(std::string_view content, std::string_view part) const {
    return throws<FormatError>(part, [&] { io::load(file(content)); });
  }
  std::string gzipped(std::string_view content) const {
    gzFile packed = gzopen(at("packed").string().c_str(), "wb1");
    gzwrite(packed, content.data(), content.size());
    gzclose(packed);
    return content_of(at("packed"));
  }
};

TEST_F(Read, CoordinatesAreSortedAndRepeatsSummed) {
  const auto a =
      io::load_sparse(file(market("coordinate real general/2 3 5/2 2 5/1 3 1/1 1 4/1 3 6/2 1 0")));
  EXPECT_EQ(a.indptr().to_vector<int>(), (std::vector{0, 2, 4}));
  EXPECT_EQ(a.indices().to_vector<int>(), (std::vector{0, 2, 0, 1}));
  EXPECT_EQ(a.data().to_vector<double>(), (Reals{4, 7, 0, 5}));
}

TEST_F(Read, EachFieldHasItsDtype) {
  EXPECT_EQ(dense(market("array double general/1 1/2")).dtype(), DType::float64);
  EXPECT_EQ(reals(market("coordinate pattern general/1 2 1/1 2")), (Reals{0, 1}));
  EXPECT_EQ(complexes(market("array complex general/1 1/2 -3")), (Complexes{{2, -3}}));
  EXPECT_EQ(dense(market("array integer general/1 1/-9007199254740993")).item<std::int64_t>(),
            -9007199254740993);
  EXPECT_EQ(dense(market("array unsigned-integer general/1 1/18446744073709551615"))
                .item<std::uint64_t>(),
            std::numeric_limits<std::uint64_t>::max());
}

TEST_F(Read, ArraysAreStoredByColumns) {
  EXPECT_EQ(reals(market("array real general/2 3/1/2/3/4/5/6")), (Reals{1, 3, 5, 2, 4, 6}));
}

TEST_F(Read, SymmetryIsExpanded) {
  EXPECT_EQ(reals(market("coordinate real symmetric/2 2 2/1 1 1/2 1 3")), (Reals{1, 3, 3, 0}));
  EXPECT_EQ(reals(market("coordinate real symmetric/2 2 1/1 2 3")), (Reals{0, 3, 3, 0}));
  EXPECT_EQ(reals(market("coordinate integer skew-symmetric/2 2 1/2 1 3")), (Reals{0, -3, 3, 0}));
  EXPECT_EQ(reals(market("array real symmetric/2 2/1/2/3")), (Reals{1, 2, 2, 3}));
  EXPECT_EQ(reals(market("array real skew-symmetric/3 3/1/2/3")),
            (Reals{0, -1, -2, 1, 0, -3, 2, 3, 0}));
  const Complexes hermitian{1, {2, -3}, {2, 3}, 0};
  EXPECT_EQ(complexes(market("coordinate complex hermitian/2 2 2/1 1 1 0/2 1 2 3")), hermitian);
  EXPECT_EQ(complexes(market("array complex hermitian/2 2/1 0/2 3/0 0")), hermitian);
  EXPECT_EQ(complexes(market("coordinate complex symmetric/2 2 1/2 1 2 3")),
            (Complexes{0, {2, 3}, {2, 3}, 0}));
}

TEST_F(Read, EmptyMatricesKeepTheirShape) {
  EXPECT_EQ(dense(market("coordinate real general/3 0 0")).shape(), (Shape{3, 0}));
  EXPECT_EQ(dense(market("array real general/0 5")).shape(), (Shape{0, 5}));
  EXPECT_EQ(reals(market("array real skew-symmetric/1 1")), (Reals{0}));
}

TEST_F(Read, FilesSavedOnWindowsOrTypedReadAsTheCleanOne) {
  const std::string clean = market("coordinate real general/% note/2 2 2/1 1 5/2 2 6");
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  for (const char c : replaced(clean, '\n', "\r\n")) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  for (const std::string& text :
       {replaced(clean, '\n', "\r\n"), replaced(clean, '\n', "\r"), "\xef\xbb\xbf" + clean,
        "\n" + replaced(clean, '\n', " \n\n "), replaced(clean, ' ', "\t"), clean.substr(1),
        clean.substr(0, clean.size() - 1), little, big, "A title\n\n" + clean,
        replaced(clean, ' ', ","), replaced(replaced(clean, ' ', ";"), '\n', ";;\n"),
        replaced(clean, '5', "5,0"),
        "%%matrixmarket MATRIX Coordinate REAL General\n2 2 2\n1 1 5\n% note\n2.0 2e0 6\n"s}) {
    EXPECT_EQ(reals(text), (Reals{5, 0, 0, 6})) << text;
  }
}

TEST_F(Read, ABannerWithoutAFieldIsReal) {
  EXPECT_EQ(reals(market("coordinate general/1 2 1/1 2 0.5")), (Reals{0, 0.5}));
  EXPECT_EQ(reals(market("array symmetric/2 2/1/2/3")), (Reals{1, 2, 2, 3}));
  EXPECT_TRUE(refused(market("coordinate general/1 2 1/1 2 0.5 3"), ":3: unexpected '3'"));
}

TEST_F(Read, FortranNumbersAreUnderstood) {
  EXPECT_EQ(reals(market("array real general/7 1/.75/-.5/+3/2.5D+02/4d-1/1.5-300/1e-999")),
            (Reals{0.75, -0.5, 3, 250, 0.4, 1.5e-300, 0}));
}

TEST_F(Read, ZeroBasedIndicesNeedTheOption) {
  const std::string text = market("coordinate real general/2 2 2/0 0 5/1 1 6");
  EXPECT_TRUE(refused(text, "a.mtx:3: row index 0; Matrix Market indices start at 1"));
  EXPECT_EQ(dense(text, {.zero_based = true}).to_vector<double>(), (Reals{5, 0, 0, 6}));
}

TEST_F(Read, BrokenMatrixMarketNamesTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"coordinate real general/2 2 4/1 1 5/2 2 6", "declares 4 entries, but the file holds 2"},
      {"coordinate real general/2 2 1/1 1 5/2 2 6", "declares 1 entry, but the file holds 2"},
      {"array real general/2 2/1/2/3", ":2: the size line declares 4 entries"},
      {"coordinate real symmetric/2 2 2/2 1 3/1 2 3", ":4: a symmetric file stores one triangle"},
      {"coordinate real symmetric/2 3 0", ":2: a symmetric matrix must be square"},
      {"coordinate real skew-symmetric/2 2 1/1 1 3", ":3: a skew-symmetric matrix has zeros"},
      {"coordinate complex hermitian/2 2 1/1 1 3 1", ":3: a hermitian matrix has a real diagonal"},
      {"array complex hermitian/2 2/1 0/2 3/4 5", "diagonal entry 2"},
      {"coordinate real general/2 2 1/1 3 5", ":3: column index 3 is outside the 2 x 2"},
      {"coordinate real general/2 2 1/-1 1 5", ":3: row index -1"},
      {"coordinate real general/2 2 1/1.5 1 5", ":3: the row index '1.5' is not an integer"},
      {"coordinate real general/2 2 1/1 1", ":3: the line ends where the value"},
      {"coordinate real general/2 2 1/1 1 5 6", ":3: unexpected '6'"},
      {"coordinate pattern general/2 2 1/1 1 5", ":3: unexpected '5'"},
      {"coordinate real general/2 2", ":2: the line ends where the entry count"},
      {"coordinate real general/-2 2 0", ":2: the row count is -2"},
      {"coordinate real general/% nothing", "ends before its size line"},
      {"coordinate integer general/1 1 2/1 1 9223372036854775807/1 1 1", "add up to more"},
      {"array real general/1 1/1,500", "pass --decimal"},
      {"array real general/1 1/5x", ":3: the value '5x' is not a number"},
      {"array real general/1 1/+-5", "not a number"},
      {"array real general/1 1/1e999", "too large for float64"},
      {"array integer general/1 1/9223372036854775808", "out of range for int64"},
      {"array integer general/1 1/1.00000000000000000001", "not an integer"},
      {"array integer general/1 1/9007199254740993.0", "too large to be exact"},
      {"array unsigned-integer general/1 1/-1", "out of range for uint64"},
      {"array integer skew-symmetric/2 2/-9223372036854775808", "out of range for int64"},
      {"array pattern general/1 1", ":1: an array file cannot be a pattern"},
      {"array quaternion general/1 1", ":1: unknown field 'quaternion'"},
      {"array real/1 1", ":1: the banner gives no symmetry"},
  };
  for (const auto& [text, cause] : cases) EXPECT_TRUE(refused(market(text), cause)) << text;
  EXPECT_TRUE(refused("", "the file is empty"));
  EXPECT_TRUE(refused("\x1b[2J\n", "it starts with '\\x1b[2J'"));
  EXPECT_TRUE(refused(std::string(9 << 20, '%'), ":1: the line is longer than 8 MiB"));
}

TEST_F(Read, AFalseHeaderIsRefusedWithoutAllocating) {
  const auto scope = options({.memory_limit = 8 << 20});
  for (const std::string& text : {market("coordinate real general/9 9 1000000000000/1 1 5"),
                                  market("array real general/1000000 1000000/5"),
                                  npy(literal("'<f8'", "(1000000, 1000000)"), "12345678")}) {
    EXPECT_TRUE(refused(text, "but the file holds"));
    EXPECT_TRUE(refused(gzipped(text), "but the file holds"));
  }
}

TEST_F(Read, LinesAreCountedAcrossBlocksAndThreads) {
  constexpr int count = 100'000;
  std::string text = market("coordinate integer general/100000 1 100000");
  for (int i = 1; i <= count; ++i) {
    text += std::to_string(i) + " 1 " + std::to_string(i) + std::string(80, ' ') + "\r\n";
  }
  for (const std::string& content : {text, gzipped(text)}) {
    const Reals values = reals(content);
    EXPECT_EQ(values.back(), count);
    EXPECT_EQ(std::ranges::adjacent_find(values, std::greater_equal()), values.end());
  }
  EXPECT_TRUE(refused(text + "1 1 x\n", ":100003: the value 'x'"));
}

TEST_F(Read, GzipIsToldFromContentAndVerified) {
  const std::string text = market("array real general/2 1/5/6");
  const std::string packed = gzipped(text);
  EXPECT_EQ(reals(packed), (Reals{5, 6}));
  EXPECT_EQ(reals(gzipped(text.substr(0, 9)) + gzipped(text.substr(9)) + "\0\0"s), (Reals{5, 6}));
  EXPECT_EQ(io::load_dense(file(text, "plain.mtx.gz")).size(), 2);
  for (std::size_t size = 2; size < packed.size(); ++size) {
    EXPECT_TRUE(refused(packed.substr(0, size), "cut short")) << size;
  }
  for (std::string corrupt : {packed, gzipped(npy(literal("'|u1'", "(1,)"), "a"))}) {
    corrupt[corrupt.size() - 6] ^= 1;
    EXPECT_TRUE(refused(corrupt, "corrupt"));
  }
  EXPECT_TRUE(refused(packed + "junk", "corrupt"));
}

TEST_F(Read, NpyHonoursOrderByteOrderAndVersion) {
  for (const char version : {1, 2, 3}) {
    EXPECT_EQ(reals(npy(literal("'|i1'", "(2, 3)", true), "\1\2\3\4\5\6", version)),
              (Reals{1, 3, 5, 2, 4, 6}));
  }
  EXPECT_EQ(reals(npy(literal("'>i2'", "(2L,)"), "\1\2\0\3"s)), (Reals{258, 3}));
  EXPECT_EQ(complexes(npy(literal("'>c8'", "()"), "\x3f\x80\0\0\x40\0\0\0"s)), (Complexes{{1, 2}}));
  EXPECT_EQ(reals(npy(literal("'|b1'", "(3,)"), "\0\2\xff"s)), (Reals{0, 1, 1}));
}

TEST_F(Read, BrokenNpyNamesTheCause) {
  EXPECT_TRUE(refused(npy(literal("'|O'", "(1,)"), "x"), "pickled"));
  EXPECT_TRUE(refused(npy(literal("[('a', '<f8')]", "(1,)"), "x"), "structured"));
  EXPECT_TRUE(refused(npy(literal("'<U3'", "(1,)"), "x"), "dtype '<U3'"));
  EXPECT_TRUE(refused(npy(literal("'|u1'", "(-1,)"), "x"), "where a size should be"));
  EXPECT_TRUE(refused(npy(literal("'|u1'", "(4294967296, 4294967296)"), ""), "no file can hold"));
  EXPECT_TRUE(refused(npy(literal("'|u1'", "(1,)"), "xy"), "takes 1 bytes, but the file holds 2"));
  EXPECT_TRUE(refused(npy("{'descr': '|u1', 'shape': (1,)}", "x"), "lacks 'fortran_order'"));
  const std::string good = npy(literal("'|u1'", "(1,)"), "x");
  EXPECT_TRUE(refused(npy(literal("'|u1'", "(1,)"), "x", 4), "version 4.0"));
  for (std::size_t size = 0; size < good.size(); ++size) {
    EXPECT_TRUE(refused(good.substr(0, size), "a.mtx")) << size;
  }
}

TEST_F(Read, OptionsChooseDtypeAndFormat) {
  for (const char* text : {"array real general/1 2/0/5", "coordinate real general/1 2 1/1 2 5"}) {
    const auto a =
        io::load_sparse(file(market(text)), {.dtype = DType::int8, .format = Format::csc});
    EXPECT_EQ(a.dtype(), DType::int8);
    EXPECT_EQ(a.format(), Format::csc);
    EXPECT_EQ(a.indptr().to_vector<int>(), (std::vector{0, 0, 1}));
  }
}

TEST_F(Read, ADtypeThatCannotHoldTheValuesIsRefused) {
  const std::pair<const char*, DType> cases[] = {
      {"real general/1 1/1e300", DType::float32},
      {"real general/1 1/1.5", DType::int64},
      {"real general/1 1/9007199254740993", DType::int64},
      {"integer general/1 1/300", DType::int8},
      {"integer general/1 1/-1", DType::uint64},
      {"complex general/1 1/1 2", DType::float64}};
  for (const auto& example : cases) {
    EXPECT_TRUE(throws<ArgumentError>("a.mtx: ", [&] {
      dense(market("array "s + example.first), {.dtype = example.second});
    })) << example.first;
  }
}

TEST_F(Read, AnUnreadableFileIsAFileError) {
  EXPECT_TRUE(throws<FileError>("none.mtx: cannot open", [&] { io::load(at("none.mtx")); }));
  EXPECT_TRUE(throws<FileError>("cannot read", [&] { io::load(at(".")); }));
}

TEST_F(Read, RealMatricesHaveTheirPublishedSizes) {
  const char* data = std::getenv("TERCET_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "TERCET_TEST_DATA is not set";
  const std::pair<const char*, std::int64_t> matrices[] = {
      {"bcsstk15", 117816}, {"Trefethen_2000", 41906}, {"ca-AstroPh", 396160},
      {"add32", 23884},     {"mhd1280b", 22778},       {"plsk1919", 9662}};
  for (const auto& [name, nnz] : matrices) {
    EXPECT_EQ(io::load_sparse(fs::path(data) / "matrices" / (name + ".mtx.gz"s)).nnz(), nnz)
        << name;
  }
}

}  // namespace
}  // namespace tercet::test
