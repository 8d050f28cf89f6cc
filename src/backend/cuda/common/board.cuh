#pragma once

#include "backend/cuda/common/cluster.cuh"
#include "backend/cuda/common/stamped.cuh"

namespace tercet::detail::cuda {

/// How the `args.blocks` blocks that share a matrix tell each other a list of notes in each step.
/// The blocks of a cluster write them to each other's shared memory. Other blocks, which must all
/// be resident, write them to `args.messages`; there each word travels with the step's number, so
/// reading it is the only wait.
///
/// Two lists alternate, so that a block may post its next notes while others still read the last.
/// That is safe if every block reads a note of every other in each step, and its threads meet
/// between reading one step's notes and posting the next's. The host's side is gpu/common/crew.hpp.
template <class Note, bool Clustered>
class Board {
 public:
  static_assert(sizeof(Note) % 8 == 0);

  /// For the whole block. `memory` is the `board_bytes` of shared memory for `size` notes.
  TERCET_INLINE Board(const auto& args, i64 index, void* memory, int size)
      : arrivals_(static_cast<Arrivals*>(memory)),
        notes_(reinterpret_cast<Note*>(arrivals_ + 2)),
        stamped_(at<Stamped>(args.messages) + index * 2 * size * parts),
        blocks_(args.blocks),
        size_(size) {
    if constexpr (Clustered) {
      if (thread_id() < 2) arrivals_[thread_id()].open();
      Arrivals::sync_cluster();
    }
  }

  /// Whether this warp has a part in posting. Those that do all post the same notes.
  TERCET_INLINE bool posts() const { return warp_id() < (Clustered ? blocks_ : 1); }

  TERCET_INLINE void post(int step, int place, const Note& note) const {
    place += step % 2 * size_;
    if constexpr (Clustered) {
      const auto warps = static_cast<int>(blockDim.x / warp_size);
      for (int rank = warp_id(); rank < blocks_; rank += warps) {
        arrivals_[step % 2].send(rank, notes_ + place, note);
      }
    } else if (blocks_ == 1) {
      notes_[place] = note;
    } else {
      const auto words = from_bits<Line<u32, 2 * parts>>(note);
      const auto stamp = static_cast<u32>(step + 1);
#pragma unroll
      for (int p = 0; p < parts; ++p) {
        stamped_[p * 2 * size_ + place].store(words[2 * p], words[2 * p + 1], stamp);
      }
    }
  }

  /// For the whole block. Waits for the notes from `begin` on, which are all that the step has, and
  /// gives a thread those at its number, and at each `Threads` after it.
  template <int Threads, int Count>
  TERCET_INLINE void take(int step, int begin, Note (&notes)[Count]) const {
    if (!Clustered && blocks_ > 1) return poll<Threads>(step, thread_id(), begin, notes);
    wait(step, begin);
#pragma unroll
    for (int e = 0; e < Count; ++e) {
      const int place = e * Threads + thread_id();
      if (place >= begin && place < size_) notes[e] = notes_[step % 2 * size_ + place];
    }
  }

  /// For the whole block. Waits for all the notes, and gives them in shared memory.
  template <int Threads>
  TERCET_INLINE const Note* collect(int step) const {
    Note* const all = notes_ + step % 2 * size_;
    if (!Clustered && blocks_ > 1) {
      constexpr int flight = Threads > block_threads ? 2 : 4;
      for (int first = thread_id(); first < size_; first += flight * Threads) {
        Note notes[flight];
        poll<Threads>(step, first, 0, notes);
#pragma unroll
        for (int e = 0; e < flight; ++e) {
          if (first + e * Threads < size_) all[first + e * Threads] = notes[e];
        }
      }
    }
    wait(step, 0);
    return all;
  }

 private:
  static constexpr int parts = sizeof(Note) / 8;

  TERCET_INLINE void wait(int step, int begin) const {
    if constexpr (Clustered) {
      if (thread_id() == 0) arrivals_[step % 2].expect((size_ - begin) * int{sizeof(Note)});
      arrivals_[step % 2].wait(step / 2);
    } else {
      __syncthreads();
    }
  }

  template <int Threads, int Count>
  TERCET_INLINE void poll(int step, int first, int begin, Note (&notes)[Count]) const {
    const Stamped* const from = stamped_ + step % 2 * size_ + first;
    u32 missing = 0;
#pragma unroll
    for (int e = 0; e < Count; ++e) {
      missing |= u32{first + e * Threads >= begin && first + e * Threads < size_} << e;
    }
    while (missing != 0) {
      yield_in_emulator();
      Stamped got[Count][parts];
#pragma unroll
      for (int e = 0; e < Count * parts; ++e) {
        if ((missing >> e / parts & 1) == 0) continue;
        got[e / parts][e % parts] = from[e % parts * 2 * size_ + e / parts * Threads].load();
      }
#pragma unroll
      for (int e = 0; e < Count; ++e) {
        if ((missing >> e & 1) == 0) continue;
        Line<u32, 2 * parts> words;
        bool complete = true;
#pragma unroll
        for (int w = 0; w < 2 * parts; ++w) {
          words[w] = got[e][w / 2].word(w % 2);
          complete &= got[e][w / 2].has_stamp(step + 1);
        }
        notes[e] = from_bits<Note>(words);
        missing ^= u32{complete} << e;
      }
    }
  }

  Arrivals* arrivals_;
  Note* notes_;
  /// [part, step % 2, place], so that a warp reads whole sectors.
  Stamped* stamped_;
  int blocks_;
  int size_;
};

}  // namespace tercet::detail::cuda
