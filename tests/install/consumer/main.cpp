#include <cstdlib>
#include <tercet/tercet.hpp>
#include <vector>

namespace tc = tercet;

// With a GPU's name, it works through a worker.
int main(int count, char** arguments) {
  const tc::runtime::Supervisor supervisor(count > 1 ? arguments[1] : "cpu");
  const auto job = [](const tc::Device& on) {
    const auto a = tc::sparse::from_dense(tc::asarray({1.0, 2.0, 0.0, 3.0}, {2, 2}));
    return tc::matmul(a, a).toarray().to_device(on).to_vector<double>();
  };
  const auto square = supervisor.submit(job).get();
  return square == std::vector<double>{1, 8, 0, 9} ? EXIT_SUCCESS : EXIT_FAILURE;
}
