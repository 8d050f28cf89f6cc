// Runs checked jobs from eight threads while the worker is killed, stopped and made to fail.
//
//   soak DEVICE [JOBS [FAULTS [SEED]]]
//
// Prints JSON. Exits with 1 if a result is wrong, a future hangs, or memory, descriptors or threads
// have grown between the first fifth of the run and its end.

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <tercet/tercet.hpp>
#include <thread>

namespace {

namespace tc = tercet;
namespace fs = std::filesystem;
using i64 = std::int64_t;
using tc::runtime::Seconds;
using Values = std::vector<float>;

constexpr int clients = 8;
constexpr i64 order = 48;
/// More than one piece of a transfer.
constexpr i64 bulk = 1'500'000;
constexpr Seconds hang{120};
/// What the allocator of the host may keep of the clients' buffers.
constexpr i64 memory_slack = i64{96} << 20;

/// Small integers, whose products are exact on every device.
Values integers(std::uint64_t seed, i64 count) {
  std::minstd_rand random(seed + 1);
  Values values(count);
  for (float& x : values) x = random() % 3 == 0 ? static_cast<float>(random() % 9) : 0;
  return values;
}

tc::Array matrix(std::uint64_t seed, const tc::Device& on) {
  return tc::asarray(integers(seed, order * order), {order, order}, {.device = on});
}

Values compute(std::uint64_t seed, const tc::SparseMatrix& a) {
  const tc::Device on = a.device();
  if (seed % 64 == 0) {
    return tc::asarray(integers(seed, bulk), {bulk}, {.device = on}).to_vector<float>();
  }
  const tc::Array x = matrix(seed, on);
  switch (seed % 3) {
    case 0: return tc::matmul(a, x).to_vector<float>();
    case 1: return tc::matmul(x, a.toarray()).to_vector<float>();
    default: return tc::matmul(a, tc::sparse::from_dense(x)).toarray().to_vector<float>();
  }
}

struct Holdings {
  i64 bytes = 0;
  i64 descriptors = std::distance(fs::directory_iterator("/proc/self/fd"), {});
  i64 threads = std::distance(fs::directory_iterator("/proc/self/task"), {});

  Holdings() {
    std::ifstream("/proc/self/statm") >> bytes >> bytes;
    bytes *= sysconf(_SC_PAGESIZE);
  }
};

/// Also finds a worker that is still starting, which `worker_pid` would wait for.
void signal_workers(int number) {
  for (const auto& entry : fs::directory_iterator("/proc")) {
    int pid = 0;
    int parent = 0;
    std::string name;
    char state = 0;
    std::ifstream(entry.path() / "stat") >> pid >> name >> state >> parent;
    if (parent == getpid() && name == "(tercet-worker)") kill(pid, number);
  }
}

class Soak {
 public:
  Soak(const char* device, i64 seed)
      : gpu_(device, {.max_restarts = 1'000'000, .streams = clients, .unresponsive = Seconds(0.5)}),
        random_(seed) {
    if (gpu_.device().kind() != tc::DeviceKind::cuda) return;
    stray_.emplace(gpu_.device(), "__global__ void stray(float* x) { x[1LL << 45] = 1; }", "stray");
  }

  /// The faults come at random moments of the jobs.
  void run(i64 jobs, i64 faults) {
    std::atomic<i64> taken{0};
    std::vector<std::jthread> threads;
    threads.reserve(clients);
    for (int i = 0; i < clients; ++i) {
      threads.emplace_back([&] {
        while (taken++ < jobs) check(next_seed_++);
      });
    }
    for (i64 fault = 0; fault < faults; ++fault) {
      while (taken < fault * jobs / faults) pause(100);
      pause(5'000);
      inject();
    }
    threads.clear();
    for (std::uint64_t seed = 0; seed < 4; ++seed) check(seed);
  }

  i64 wrong() const { return wrong_; }
  tc::runtime::Stats stats() const { return gpu_.stats(); }

 private:
  void pause(int most_microseconds) {
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % most_microseconds));
  }

  template <class Job>
  auto finished(const Job& job, int retries) {
    auto future = gpu_.submit(job, {.retries = retries});
    if (future.wait(hang)) return future;
    std::cerr << "a future hangs\n";
    _exit(1);
  }

  void check(std::uint64_t seed) {
    const auto future =
        finished([&](const tc::Device&) { return compute(seed, held_.get()); }, 999);
    if (future.get() != compute(seed, host_)) ++wrong_;
  }

  template <class Expected>
  void expect_failure(const auto& job, int retries) {
    try {
      finished(job, retries).get();
      ++wrong_;
    } catch (const Expected&) {
      return;
    }
  }

  void inject() {
    const auto before = gpu_.generation();
    gpu_.worker_pid();  // so that the fault does not fall on a worker that has died already
    const auto kind = random_() % 10;
    if (kind == 0) {
      const auto too_much = [](const tc::Device& on) { tc::empty({i64{1} << 40}, {.device = on}); };
      return expect_failure<tc::OutOfMemory>(too_much, 999);
    }
    if (kind <= 2 && stray_) {
      const auto stray = [&](const tc::Device& on) {
        stray_->launch({{1}, tc::Shape{32}}, {matrix(0, on)});
      };
      return expect_failure<tc::DeviceLost>(stray, 0);
    }
    signal_workers(kind == 3 ? SIGSTOP : SIGKILL);
    while (gpu_.generation() == before) pause(100);
    if (kind < 8) return;
    pause(60'000);  // into the restart
    signal_workers(kind == 8 ? SIGSTOP : SIGKILL);
  }

  tc::runtime::Supervisor gpu_;
  tc::SparseMatrix host_ = tc::sparse::from_dense(matrix(0, "cpu"));
  tc::runtime::Resident<tc::SparseMatrix> held_ = gpu_.resident(host_);
  std::optional<tc::runtime::Kernel> stray_;
  std::mt19937_64 random_;
  std::atomic<std::uint64_t> next_seed_{0};
  std::atomic<i64> wrong_{0};
};

int run(const char* device, i64 jobs, i64 faults, i64 seed) {
  const auto start = std::chrono::steady_clock::now();
  Soak soak(device, seed);
  soak.run(jobs / 5, faults / 5);
  const Holdings early;
  soak.run(jobs - jobs / 5, faults - faults / 5);
  const Holdings late;
  const tc::runtime::Stats stats = soak.stats();
  std::cout << R"({"jobs": )" << jobs << R"(, "faults": )" << faults << R"(, "wrong": )"
            << soak.wrong() << R"(, "restarts": )" << stats.restarts << R"(, "retries": )"
            << stats.retries << R"(, "resident_mib": [)" << (early.bytes >> 20) << ", "
            << (late.bytes >> 20) << R"(], "descriptors": [)" << early.descriptors << ", "
            << late.descriptors << R"(], "threads": [)" << early.threads << ", " << late.threads
            << R"(], "seconds": )" << Seconds(std::chrono::steady_clock::now() - start).count()
            << "}\n";
  const bool flat = late.bytes <= early.bytes + memory_slack &&
                    late.descriptors <= early.descriptors && late.threads <= early.threads;
  return soak.wrong() == 0 && flat ? 0 : 1;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 2 || count > 5) throw std::invalid_argument("takes DEVICE [JOBS [FAULTS [SEED]]]");
  const auto number = [&](int at, i64 usual) -> i64 {
    return at < count ? std::stoll(arguments[at]) : usual;
  };
  return run(arguments[1], number(2, 10'000), number(3, 100), number(4, 1));
} catch (const std::exception& error) {
  std::cerr << "soak: " << error.what() << '\n';
  return 2;
}
