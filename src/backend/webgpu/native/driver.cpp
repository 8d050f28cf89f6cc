// wgpu-native aborts the process on any error inside a submit, a poll or a read of mapped memory.
// So everything is created and encoded inside error scopes, and submitted only if they are clean.
// The scopes belong to the device, so one thread at a time is inside the library.
//
// Only the creation of a buffer survives a lack of memory. Where wgpu allocates for itself, as it
// does to stage each write, a failure loses the device. So buffers must leave it room.

#include "backend/webgpu/driver.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "backend/webgpu/native/batches.hpp"
#include "backend/webgpu/native/library.hpp"
#include "core/fail.hpp"
#include "core/function_ref.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail::webgpu {

namespace {

// A submission costs about as much as encoding ten dispatches; the GPU idles until the first.
constexpr i64 batch_size = 64;

// Transfers pass through host-visible memory of this size.
constexpr i64 transfer_bytes = i64{32} << 20;
// The most that is staged at once: a piece of a transfer, and the arguments of many submissions.
constexpr i64 staging_bytes = transfer_bytes + (i64{4} << 20);
// Room is made sure of each time that buffers have taken this much. It is for those that come
// before the next time, for the writes that are staged, and for pipelines and commands.
constexpr i64 room_step = i64{16} << 20;
constexpr i64 room_bytes = room_step + staging_bytes + (i64{12} << 20);
constexpr std::size_t most_bind_groups = 4096;
// A waiter polls flat out for this long, then yields between polls, and then sleeps between them.
constexpr std::chrono::microseconds unyielding_time{150};
constexpr std::chrono::microseconds spin_time{3000};
constexpr std::chrono::microseconds nap_time{50};

/// What the library's callbacks write. They run inside our calls, under our lock.
struct Report {
  WGPUErrorType error = WGPUErrorType_NoError;
  std::string message;
  bool lost = false;
  u64 completed = 0;

  void note(WGPUErrorType type, WGPUStringView text) {
    if (type == WGPUErrorType_NoError || error != WGPUErrorType_NoError || lost) return;
    error = type;
    message = text_of(text);
    // A destroyed device makes every later object invalid without calling the loss callback.
    // What follows "wgsl:" is a shader's own text.
    lost = message.find("evice is lost") < message.find("wgsl:");
  }
};

class NativeDriver final : public Driver {
 public:
  explicit NativeDriver(const NativeAdapter& adapter) : facts_(adapter.facts) {
    request_device(adapter);
    queue_ = w_.DeviceGetQueue(device_);
    checked("opening the device", [&] {
      arguments_buffer_ = create_buffer(ArgumentPlaces::buffer_bytes,
                                        WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst);
      landing_ = create_buffer(transfer_bytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    });
  }

  Adapter adapter() override { return facts_; }

  Handle allocate(i64 bytes) override {
    const std::scoped_lock lock(mutex_);
    constexpr WGPUBufferUsage usage =
        WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;
    const bool checks_room = bytes > spare_bytes_;
    OwnedBuffer buffer;
    try {
      checked("allocating", [&] {
        buffer = create_buffer(bytes, usage);
        if (checks_room) create_buffer(room_bytes, usage).reset();
      });
    } catch (const OutOfMemory&) {
      return 0;
    }
    spare_bytes_ = checks_room ? room_step : spare_bytes_ - bytes;
    return buffers_.emplace(++last_handle_, std::move(buffer)).first->first;
  }

  void free(Handle buffer) override {
    std::unique_lock lock(mutex_);
    if (!buffers_.contains(buffer)) return;
    forget_bindings();
    buffers_.erase(buffer);
    const u64 submission = submitted_;
    poll_until(lock, [&] { return report_->completed >= submission; });
  }

  void upload(Handle to, i64 offset, std::span<const std::byte> from) override {
    const i64 bytes = std::ssize(from);
    std::unique_lock lock(mutex_);
    for (i64 done = 0; done < bytes; done += transfer_bytes) {
      const std::byte* part = from.data() + done;
      const i64 size = lesser(transfer_bytes, bytes - done);
      wait_for_staging(lock, size);
      // A write goes before the next submission, so what is gathered has to go first.
      flush();
      const i64 whole = size / 4 * 4;
      u32 tail = 0;
      std::memcpy(&tail, part + whole, size - whole);
      checked("copying to the device", [&] {
        if (whole > 0) w_.QueueWriteBuffer(queue_, buffer_of(to), offset + done, part, whole);
        if (whole < size)
          w_.QueueWriteBuffer(queue_, buffer_of(to), offset + done + whole, &tail, 4);
      });
      written_bytes_ += size;
    }
  }

  void download(Handle from, i64 offset, std::span<std::byte> to) override {
    const i64 bytes = std::ssize(to);
    std::unique_lock landing_lock(landing_mutex_);
    std::unique_lock lock(mutex_);
    bool has_waited = false;
    for (i64 done = 0; done < bytes;) {
      const i64 skipped = (offset + done) % 4;
      const i64 size = lesser(transfer_bytes - skipped, bytes - done);
      const i64 padded = round_up(skipped + size, 4);
      const u64 copied = flush({buffer_of(from), offset + done - skipped, padded});
      if (!std::exchange(has_waited, true) && !ends_soon(lock, copied)) {
        // An interrupt may download too, so a long wait gives up the landing, and copies again.
        landing_lock.unlock();
        wait_for(lock, copied);
        lock.unlock();
        std::lock(landing_lock, lock);
        continue;
      }
      map_landing(lock, padded);
      const void* mapped = w_.BufferGetConstMappedRange(landing_.get(), 0, padded);
      std::memcpy(to.data() + done, static_cast<const char*>(mapped) + skipped, size);
      checked("copying from the device", [&] { w_.BufferUnmap(landing_.get()); });
      done += size;
    }
  }

  Handle compile(const std::string& text, const std::string& entry,
                 std::span<const u8> writable) override {
    std::vector<WGPUBindGroupLayoutEntry> entries(writable.size() + 1);
    for (u32 i = 0; i < entries.size(); ++i) {
      entries[i].binding = i;
      entries[i].visibility = WGPUShaderStage_Compute;
      entries[i].buffer.hasDynamicOffset = WGPUBool{i == 0};
      entries[i].buffer.type = i == 0                 ? WGPUBufferBindingType_Uniform
                               : writable[i - 1] != 0 ? WGPUBufferBindingType_Storage
                                                      : WGPUBufferBindingType_ReadOnlyStorage;
    }
    const std::scoped_lock lock(mutex_);
    Pipeline made;
    const bool valid = succeeds("compiling a kernel", [&] {
      const WGPUShaderSourceWGSL source{{nullptr, WGPUSType_ShaderSourceWGSL}, text_view(text)};
      const WGPUShaderModuleDescriptor module_text{&source.chain, {}};
      const OwnedShaderModule module(w_.DeviceCreateShaderModule(device_, &module_text));
      const WGPUBindGroupLayoutDescriptor bindings{nullptr, {}, entries.size(), entries.data()};
      made.bindings.reset(w_.DeviceCreateBindGroupLayout(device_, &bindings));
      WGPUBindGroupLayout only_group = made.bindings.get();
      const WGPUPipelineLayoutDescriptor groups{nullptr, {}, 1, &only_group};
      const OwnedPipelineLayout layout(w_.DeviceCreatePipelineLayout(device_, &groups));
      const WGPUComputePipelineDescriptor descriptor{
          nullptr, {}, layout.get(), {nullptr, module.get(), text_view(entry), 0, nullptr}};
      made.pipeline.reset(w_.DeviceCreateComputePipeline(device_, &descriptor));
    });
    if (!valid) throw CompileError("a kernel does not compile", report_->message);
    return pipelines_.emplace(++last_handle_, std::move(made)).first->first;
  }

  void dispatch(const Command& command) override {
    std::unique_lock lock(mutex_);
    require_alive();
    if (gathered_.empty()) wait_for_staging(lock, batch_size * most_argument_bytes);
    const auto found = pipelines_.find(command.pipeline);
    if (found == pipelines_.end()) fail("there is no pipeline {}", command.pipeline);
    if (command.arguments.size_bytes() > most_argument_bytes)
      fail("a kernel has too many arguments");
    WGPUBindGroup bindings = bind_group(command, found->second);
    const u32 arguments = place_arguments(command.arguments);
    gathered_.push_back(
        {found->second.pipeline.get(), bindings, arguments, command.groups, command.can_idle});
    gathered_seconds_ += command.seconds;
    if (prepared_.batch.dispatches == gathered_) {
      // The caller is likely to wait for just this work, so it need not ask for it to start.
      flush();
      expects_wait_ = true;
    } else if (std::ssize(gathered_) == batch_size || gathered_seconds_ >= submission_seconds) {
      flush();
    }
  }

  u64 submit() override {
    const std::scoped_lock lock(mutex_);
    return flush();
  }

  bool query(u64 submission) override {
    const std::scoped_lock lock(mutex_);
    poll();
    return report_->completed >= submission;
  }

  void wait(u64 submission) override {
    std::unique_lock lock(mutex_);
    wait_for(lock, submission);
  }

 private:
  struct Pipeline {
    OwnedBindGroupLayout bindings;
    OwnedComputePipeline pipeline;
  };
  /// Commands that were encoded before they were asked for.
  struct Prepared {
    Batch batch;
    OwnedCommandBuffer commands;
  };

  void request_device(const NativeAdapter& adapter) {
    WGPUDeviceDescriptor descriptor{};
    descriptor.requiredFeatureCount = adapter.features.size();
    descriptor.requiredFeatures = adapter.features.data();
    descriptor.requiredLimits = &adapter.limits;
    descriptor.deviceLostCallbackInfo = {
        nullptr, WGPUCallbackMode_AllowSpontaneous,
        [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView message, void* report, void*) {
          static_cast<Report*>(report)->message = text_of(message);
          static_cast<Report*>(report)->lost = true;
        },
        report_, nullptr};
    descriptor.uncapturedErrorCallbackInfo = {
        nullptr,
        [](const WGPUDevice*, WGPUErrorType type, WGPUStringView message, void* report, void*) {
          static_cast<Report*>(report)->note(type, message);
        },
        report_, nullptr};
    // wgpu-native answers before it returns.
    std::string problem;
    w_.AdapterRequestDevice(adapter.handle, &descriptor,
                            {nullptr, WGPUCallbackMode_AllowSpontaneous,
                             [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message,
                                void* to, void* why) {
                               *static_cast<WGPUDevice*>(to) = device;
                               *static_cast<std::string*>(why) = text_of(message);
                             },
                             static_cast<void*>(&device_), &problem});
    if (device_ == nullptr) fail<Unsupported>("{} did not open: {}", adapter.facts.name, problem);
  }

  void require_alive() const {
    if (report_->lost) fail<DeviceLost>("{}", report_->message);
  }

  void checked(std::string_view doing, FunctionRef<void()> calls) {
    if (!succeeds(doing, calls)) fail<Error>("WebGPU failed while {}: {}", doing, report_->message);
  }

  /// False, with the reason in the report, if the library finds the calls invalid.
  bool succeeds(std::string_view doing, FunctionRef<void()> calls) {
    require_alive();
    // wgpu-native aborts on the third filter, for internal errors.
    constexpr std::array filters = {WGPUErrorFilter_Validation, WGPUErrorFilter_OutOfMemory};
    for (const WGPUErrorFilter filter : filters) w_.DevicePushErrorScope(device_, filter);
    calls();
    for (std::size_t i = 0; i < filters.size(); ++i) {
      w_.DevicePopErrorScope(
          device_, {nullptr, WGPUCallbackMode_AllowSpontaneous,
                    [](WGPUPopErrorScopeStatus, WGPUErrorType type, WGPUStringView message,
                       void* report, void*) { static_cast<Report*>(report)->note(type, message); },
                    report_, nullptr});
    }
    require_alive();
    const WGPUErrorType error = std::exchange(report_->error, WGPUErrorType_NoError);
    if (error == WGPUErrorType_OutOfMemory) fail<OutOfMemory>("no memory is left for {}", doing);
    return error == WGPUErrorType_NoError;
  }

  OwnedBuffer create_buffer(i64 bytes, WGPUBufferUsage usage) const {
    const WGPUBufferDescriptor descriptor{nullptr, {}, usage, static_cast<u64>(bytes), 0};
    return OwnedBuffer(w_.DeviceCreateBuffer(device_, &descriptor));
  }

  WGPUBuffer buffer_of(Handle handle) const {
    const auto found = buffers_.find(handle);
    if (found == buffers_.end()) fail("there is no buffer {}", handle);
    return found->second.get();
  }

  WGPUBindGroup bind_group(const Command& command, const Pipeline& pipeline) {
    std::vector<Binding> key(command.buffers.begin(), command.buffers.end());
    key.push_back({command.pipeline});
    if (const auto found = bind_groups_.find(key); found != bind_groups_.end())
      return found->second.get();
    if (bind_groups_.size() == most_bind_groups) forget_bindings();
    std::vector<WGPUBindGroupEntry> entries(key.size());
    entries[0].buffer = arguments_buffer_.get();
    entries[0].size = most_argument_bytes;
    for (u32 i = 1; i < entries.size(); ++i) {
      const Binding& bound = key[i - 1];
      entries[i].binding = i;
      entries[i].buffer = buffer_of(bound.buffer);
      entries[i].offset = bound.offset;
      entries[i].size = bound.bytes != 0 ? bound.bytes : w_.BufferGetSize(entries[i].buffer);
    }
    OwnedBindGroup made;
    checked("binding buffers", [&] {
      const WGPUBindGroupDescriptor descriptor{
          nullptr, {}, pipeline.bindings.get(), entries.size(), entries.data()};
      made.reset(w_.DeviceCreateBindGroup(device_, &descriptor));
    });
    return bind_groups_.emplace(std::move(key), std::move(made)).first->second.get();
  }

  /// Drops the bind groups, and all that refers to them.
  void forget_bindings() {
    flush();
    withdraw_prepared();
    history_.clear();
    bind_groups_.clear();
  }

  u32 place_arguments(std::span<const u32> arguments) {
    for (;;) {
      if (const auto place = arguments_.place(arguments)) return *place;
      flush();
      arguments_.clear();
    }
  }

  OwnedCommandBuffer encode(const Batch& batch) {
    OwnedCommandBuffer commands;
    checked("queueing work", [&] {
      const OwnedCommandEncoder encoder(w_.DeviceCreateCommandEncoder(device_, nullptr));
      if (!batch.dispatches.empty()) {
        const OwnedComputePassEncoder pass(
            w_.CommandEncoderBeginComputePass(encoder.get(), nullptr));
        for (const Batch::Dispatch& next : batch.dispatches) {
          const auto [x, y, z] = next.groups;
          w_.ComputePassEncoderSetPipeline(pass.get(), next.pipeline);
          w_.ComputePassEncoderSetBindGroup(pass.get(), 0, next.bindings, 1, &next.arguments);
          w_.ComputePassEncoderDispatchWorkgroups(pass.get(), x, y, z);
        }
        w_.ComputePassEncoderEnd(pass.get());
      }
      if (auto [buffer, offset, bytes] = batch.read; buffer != nullptr) {
        w_.CommandEncoderCopyBufferToBuffer(encoder.get(), buffer, offset, landing_.get(), 0,
                                            bytes);
      }
      commands.reset(w_.CommandEncoderFinish(encoder.get(), nullptr));
    });
    return commands;
  }

  void write_arguments(i64 offset, std::span<const char> bytes) {
    if (bytes.empty()) return;
    checked("queueing work", [&] {
      w_.QueueWriteBuffer(queue_, arguments_buffer_.get(), offset, bytes.data(), bytes.size());
    });
    written_bytes_ += std::ssize(bytes);
  }

  /// Encodes the submission that is likely to come next. A waiter has nothing else to do, and a
  /// loop then finds its commands ready while the GPU is idle.
  void prepare_next() {
    const Batch* next = prepared_.commands ? nullptr : history_.likely_next();
    if (next != nullptr && next->can_idle()) prepared_ = {*next, encode(*next)};
  }

  /// wgpu-native never frees commands that were not submitted, nor the buffers that they use. So
  /// unwanted ones are run with zeros for their arguments. No work may be gathered.
  void withdraw_prepared() {
    if (!prepared_.commands) return;
    const Prepared unwanted = std::exchange(prepared_, {});
    const auto [first, last] =
        std::ranges::minmax(unwanted.batch.dispatches, {}, &Batch::Dispatch::arguments);
    const std::vector<char> zeros(last.arguments - first.arguments + most_argument_bytes);
    arguments_.clear();
    history_.clear();
    write_arguments(first.arguments, zeros);
    start(unwanted.commands.get());
  }

  u64 flush(Batch::ReadBack read = {}) {
    require_alive();
    if (gathered_.empty() && written_bytes_ == 0 && read.buffer == nullptr) return submitted_;
    Batch batch{std::exchange(gathered_, {}), read};
    OwnedCommandBuffer commands;
    try {
      write_arguments(arguments_.unsent_offset(), arguments_.unsent());
      arguments_.mark_sent();
      const bool foreseen = prepared_.commands && prepared_.batch == batch;
      commands = foreseen ? std::exchange(prepared_, {}).commands : encode(batch);
    } catch (const Error& error) {
      // Calls that have returned were counting on this work, so no array can be trusted.
      report_->message = error.what();
      report_->lost = true;
      require_alive();
    }
    const u64 submission = start(commands.get());
    gathered_seconds_ = 0;
    // Work that was started too early must not be foreseen in those pieces again.
    if (std::exchange(expects_wait_, false)) {
      history_.clear();
    } else {
      history_.add(std::move(batch));
    }
    withdraw_prepared();
    return submission;
  }

  u64 start(WGPUCommandBuffer commands) {
    w_.QueueSubmit(queue_, 1, &commands);
    w_.QueueOnSubmittedWorkDone(queue_, {nullptr, WGPUCallbackMode_AllowSpontaneous,
                                         [](WGPUQueueWorkDoneStatus, void* report, void*) {
                                           ++static_cast<Report*>(report)->completed;
                                         },
                                         report_, nullptr});
    staged_totals_.push_back(staged_totals_.back() + std::exchange(written_bytes_, 0));
    return ++submitted_;
  }

  /// What wgpu holds of the writes whose submissions have not ended.
  i64 staged_bytes() {
    while (staged_totals_.size() > submitted_ - report_->completed + 1) staged_totals_.pop_front();
    return staged_totals_.back() - staged_totals_.front() + written_bytes_;
  }

  /// Waits until `bytes` more can be staged within `staging_bytes`.
  void wait_for_staging(std::unique_lock<std::mutex>& lock, i64 bytes) {
    if (staged_bytes() + bytes <= staging_bytes) return;
    poll_until(lock, [&] {
      flush();
      return staged_bytes() + bytes <= staging_bytes;
    });
  }

  void map_landing(std::unique_lock<std::mutex>& lock, i64 bytes) {
    map_status_ = {};
    checked("copying from the device", [&] {
      w_.BufferMapAsync(landing_.get(), WGPUMapMode_Read, 0, bytes,
                        {nullptr, WGPUCallbackMode_AllowSpontaneous,
                         [](WGPUMapAsyncStatus status, WGPUStringView, void* to, void*) {
                           *static_cast<WGPUMapAsyncStatus*>(to) = status;
                         },
                         &map_status_, nullptr});
    });
    poll_until(lock, [&] { return map_status_ != WGPUMapAsyncStatus{}; });
    if (map_status_ != WGPUMapAsyncStatus_Success) fail<DeviceLost>("a result could not be read");
  }

  void poll() {
    require_alive();
    w_.DevicePoll(device_, 0, nullptr);
    require_alive();
  }

  /// A waiting poll has no time limit and would keep other threads out, so this one never waits.
  void poll_until(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> done) {
    const auto start = std::chrono::steady_clock::now();
    for (poll(); !done(); poll()) {
      lock.unlock();
      const auto waited = std::chrono::steady_clock::now() - start;
      if (facts_.software || waited > spin_time) {
        std::this_thread::sleep_for(nap_time);
      } else if (waited > unyielding_time) {
        std::this_thread::yield();
      }
      lock.lock();
    }
  }

  /// Waits for a submission, but no longer than `wait_slice`.
  bool ends_soon(std::unique_lock<std::mutex>& lock, u64 submission) {
    const auto deadline = std::chrono::steady_clock::now() + wait_slice;
    expects_wait_ = false;
    if (report_->completed < submission) prepare_next();
    poll_until(lock, [&] {
      return report_->completed >= submission || std::chrono::steady_clock::now() > deadline;
    });
    return report_->completed >= submission;
  }

  /// The one wait that an interrupt ends. The others would leave a command half done.
  void wait_for(std::unique_lock<std::mutex>& lock, u64 submission) {
    if (ends_soon(lock, submission)) return;
    while (report_->completed < submission) {
      lock.unlock();
      poll_interrupt();
      std::this_thread::sleep_for(nap_time);
      lock.lock();
      poll();
    }
  }

  const Api& w_ = wgpu();
  const Adapter facts_;
  // The device and its report are never released: dropping a lost device aborts the process.
  Report* report_ = new Report;
  WGPUDevice device_ = nullptr;
  WGPUQueue queue_ = nullptr;

  std::mutex mutex_;
  Handle last_handle_ = 0;
  std::unordered_map<Handle, OwnedBuffer> buffers_;
  std::unordered_map<Handle, Pipeline> pipelines_;
  std::map<std::vector<Binding>, OwnedBindGroup> bind_groups_;
  OwnedBuffer arguments_buffer_;
  ArgumentPlaces arguments_;
  BatchHistory history_;
  Prepared prepared_;
  /// Whether the last submission was started unasked, and no wait has followed yet.
  bool expects_wait_ = false;
  std::vector<Batch::Dispatch> gathered_;
  double gathered_seconds_ = 0;
  /// What buffers may take before the room is checked again.
  i64 spare_bytes_ = 0;
  /// Staged since the last submission.
  i64 written_bytes_ = 0;
  /// The bytes ever staged, up to each submission from the last that is known to have ended.
  std::deque<i64> staged_totals_{0};
  u64 submitted_ = 0;

  std::mutex landing_mutex_;
  OwnedBuffer landing_;
  WGPUMapAsyncStatus map_status_{};
};

}  // namespace

std::unique_ptr<Driver> open_driver(int index) {
  return std::make_unique<NativeDriver>(native_adapters().at(index));
}

}  // namespace tercet::detail::webgpu
