// One value from each branch of a function, from mpmath. tools/special_accuracy.py sweeps them all.

#include <numbers>

#include "support.hpp"

namespace tercet::test {
namespace {

using Inputs = std::vector<Array>;

struct Case {
  const char* name;
  Array (*function)(const Inputs&);
  /// The arguments, and then the value.
  std::vector<std::vector<double>> rows;
};

#define OF_1(name) #name, [](const Inputs& x) { return special::name(x[0]); }
#define OF_2(name) #name, [](const Inputs& x) { return special::name(x[0], x[1]); }
#define OF_3(name) #name, [](const Inputs& x) { return special::name(x[0], x[1], x[2]); }

constexpr double nan = not_a_number;
constexpr double inf = infinity;

const Case all_cases[] = {
    {OF_1(erf), {{-0.25, -0.27632639016823696}, {2, 0.9953222650189527}, {inf, 1}, {nan, nan}}},
    {OF_1(erfc),
     {{0.25, 0.7236736098317631},
      {-0.75, 1.7111556336535152},
      {6, 2.1519736712498913e-17},
      {inf, 0}}},
    {OF_1(erfinv),
     {{0x1p-40, 8.060186932677953e-13},
      {-0.125, -0.11123545184094996},
      {0.75, 0.8134198475976185},
      {0x1.ffffep-1, 3.465505025803331},
      {1, inf},
      {2, nan}}},
    {OF_1(gamma),
     {{0.25, 3.625609908221908},
      {20.5, 5.406242982335075e+17},
      {-3.25, 0.5362507279163854},
      {0, inf},
      {-1, nan}}},
    {OF_1(gammaln),
     {{0.25, 1.2880225246980774},
      {2.125, 0.057759851530343874},
      {5, 3.1780538303479458},
      {1000, 5905.220423209181},
      {-30.5, -75.22646798193337},
      {1, 0},
      {-2, inf}}},
    {OF_1(digamma),
     {{0.25, -4.2274535333762655},
      {100, 4.600161852738087},
      {0x1.762d86p0, -1.203605254910667e-08},
      {-2.25, 4.158583564657972},
      {0, -inf},
      {-1, nan}}},
    {OF_2(beta),
     {{0.5, 3, 1.0666666666666667},
      {1000, 2.5, 4.195874018104478e-08},
      {-1.5, 4, 10.666666666666666},
      {0x1p-100, 0x1p100, 1.2676506002282294e+30},
      {-1000000.25, 2.5, -1.3293420498568033e-15},
      {-2.5, 0x1.000002p-1, -1.9973704739386807e-07},
      {-1.25, -2.5, -13.83851971119609},
      {0, 1, inf},
      {1, inf, 0}}},
    {OF_2(gammainc),
     {{0.5, 0.25, 0.5204998778130465},
      {3, 8, 0.986246032255997},
      {50, 40, 0.07033506665939496},
      {131072, 131172, 0.6091345282067427},
      {0x1p127, 0x1.8p127, 1},
      {1, 0, 0},
      {1, inf, 1},
      {-1, 1, nan}}},
    {OF_2(gammaincc),
     {{0x1p-20, 0.5, 5.338419671675147e-07},
      {3, 30, 4.501016648012124e-11},
      {500, 540, 0.03936764240641231},
      {1, 0, 1}}},
    {OF_3(betainc),
     {{0.5, 0.5, 0.125, 0.23005345616261588},
      {2, 3, 0.875, 0.992919921875},
      {200, 300, 0.375, 0.12647725919405156},
      {2, 0x1p-40, 0.875, 1.095433200752745e-12},
      {1048576, 0x1p-70, 0x1.fffffp-1, 4.741468002662894e-22},
      {0x1p-70, 0x1p-90, 0.5, 9.536734069124156e-07},
      {0x1p-70, 0x1p-90, 0.75, 9.536734069124156e-07},
      {2.5, 0x1p100, 0x1p-99, 0.4505840486472198},
      {2, 3, 0x1p-50, 4.733165431326065e-30},
      {0x1p40, 0x1p40, 0x1.000008p-1, 0.7602499389065108},
      {0x1.000002p40, 0x1.8p41, 0x1.fffffp-3, 0.24648163929234357},
      {0x1p127, 0x1p127, 0.5, 0.5},
      {1, inf, 0.5, 1},
      {1, 2, 1, 1},
      {1, 2, 1.5, nan},
      {0, 2, 0.5, nan}}},
    {OF_1(j0),
     {{0x1p-10, 0.9999997615814351},
      {-4, -0.39714980986384735},
      {7.25, 0.291996924191779},
      {0, 1},
      {inf, 0}}},
    {OF_1(j1),
     {{0x1p-10, 0.0004882811917923414},
      {-2, -0.5767248077568734},
      {5.5, -0.34143821542904335},
      {0, 0}}},
    {OF_1(y0),
     {{0x1p-10, -4.486515076710974},
      {2, 0.5103756726497451},
      {5.5, -0.339480592881911},
      {0, -inf},
      {-1, nan}}},
    {OF_1(y1),
     {{0x1p-10, -651.9009930106312}, {4, 0.3979257105571}, {7, -0.30266723702418485}, {0, -inf}}},
    {OF_1(i0), {{-3, 4.8807925858650245}, {50, 2.9325537838493362e+20}, {0, 1}, {inf, inf}}},
    {OF_1(i1), {{-3, -3.9533702174026093}, {-50, -2.903078590103557e+20}, {0, 0}}},
    {OF_1(k0), {{0.5, 0.9244190712276659}, {30, 2.1324774964630563e-14}, {0, inf}, {inf, 0}}},
    {OF_1(k1), {{0.5, 1.656441120003301}, {1.5, 0.2773878004568438}, {-1, nan}}},
};

TEST(Special, FunctionsMatchMpmath) {
  for (const DType dtype : cases<DType>({float64}, {float32})) {
    for (const Case& c : all_cases) {
      Inputs columns;
      for (std::size_t j = 0; j < c.rows[0].size(); ++j) {
        Host column({std::ssize(c.rows)});
        for (std::size_t i = 0; i < c.rows.size(); ++i) column.values[i] = c.rows[i][j];
        columns.push_back(upload(column, dtype));
      }
      const Host found = download(c.function(columns));
      for (std::size_t i = 0; i < c.rows.size(); ++i) {
        EXPECT_TRUE(
            matches(Host({}, found.values[i]), Host({}, c.rows[i].back()), 100 * epsilon(dtype)))
            << c.name << ", row " << i << ", in " << to_string(dtype);
      }
    }
  }
}

TEST(Special, LargestDoublesDoNotOverflowOnTheWay) {
  const Array a = upload({{2}, {1e308, 1.7e308}}, float64);
  EXPECT_TRUE(matches(special::gammainc(a, 1.5e308), {{2}, {1, 0}}));
  EXPECT_TRUE(matches(special::betainc(a, 1e308, 0.5), {{2}, {0.5, 0}}));
}

TEST(Special, OperandsPromoteAndBroadcast) {
  const Array x = upload({{2, 1}, {0.25, 0.5}}, float32);
  EXPECT_TRUE(matches(special::betainc(upload({{2}, {1, 2}}, float32), 1, x),
                      {{2, 2}, {0.25, 0.0625, 0.5, 0.25}}, 1e-5));
  EXPECT_EQ(special::betainc(2, 3, x).dtype(), float32);
  EXPECT_ERROR(ArgumentError, "complex64", special::erf(x.astype(complex64)));
  EXPECT_ERROR(ArgumentError, "needs an array", special::betainc(1, 2, 0.5));
  EXPECT_EQ(special::gamma(upload_indices({5})).item<double>(), 24);
}

TEST(Special, LongFormulasMeetTheirIdentities) {
  for (const DType dtype : cases<DType>({float64}, {float32})) {
    const auto same = [&](const Array& found, const Array& expected) {
      return matches(found, download(expected), 200 * epsilon(dtype));
    };
    const Array x = upload({{2, 3}, {-40, -3, -0.25, 0.125, 0.75, 0.9375}}, dtype, next_layout());
    // The first has c - a - b = 0, and the second would cancel without Kummer's transformation.
    EXPECT_TRUE(same(special::hyp2f1(1, 1, 2, x) * x, -log1p(-x)));
    EXPECT_TRUE(same(special::hyp1f1(1, 2, x) * x, expm1(x)));
    if (small()) continue;
    const auto [ai, aip, bi, bip] = special::airy(x);
    EXPECT_TRUE(same(ai * bip - aip * bi, full_like(x, std::numbers::inv_pi)));
    EXPECT_TRUE(same(special::ellipk(x), special::hyp2f1(0.5, 0.5, 1, x) * (std::numbers::pi / 2)));
    EXPECT_TRUE(same(special::eval_legendre(3, x), (5 * x * x - 3) * x / 2));
    EXPECT_TRUE(same(special::gammaincinv(1, abs(x) / 64), -log1p(-abs(x) / 64)));
  }
}

}  // namespace
}  // namespace tercet::test
