#include <cstdlib>
#include <tercet/tercet.hpp>
#include <vector>

namespace tc = tercet;

int main() {
  const auto a = tc::sparse::from_dense(tc::asarray({1.0, 2.0, 0.0, 3.0}, {2, 2}));
  const auto square = tc::matmul(a, a).toarray().to_vector<double>();
  return square == std::vector<double>{1, 8, 0, 9} ? EXIT_SUCCESS : EXIT_FAILURE;
}
