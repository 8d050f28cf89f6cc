#include "world.hpp"

#include <optional>

#include "tercet/interop/mpi.hpp"

namespace tercet::test {

namespace {

std::optional<dist::Communicator> everyone;

class Mpi final : public testing::Environment {
  void SetUp() override {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    // The ranks share few cores, so one may be far behind another.
    everyone = new_world({.device = device(), .grace = 60});
  }
  void TearDown() override {
    everyone.reset();
    MPI_Finalize();
  }
};

const testing::Environment* const mpi = testing::AddGlobalTestEnvironment(new Mpi);

}  // namespace

const dist::Communicator& world() { return *everyone; }

dist::Communicator new_world(const dist::CommunicatorOptions& options) {
  return dist::from_mpi(MPI_COMM_WORLD, options);
}

Host rows_of(const Host& a, const Slice& range) {
  Shape shape = a.shape;
  shape[0] = *range.stop - *range.start;
  const i64 width = shape.size() == 1 ? 1 : shape[1];
  return {shape, std::vector<Number>(a.values.begin() + *range.start * width,
                                     a.values.begin() + *range.stop * width)};
}

}  // namespace tercet::test
