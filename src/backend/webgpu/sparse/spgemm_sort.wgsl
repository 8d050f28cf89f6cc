// A team of LANES threads owns an output row with few products, of which few meet. It loads them all
// at once, and sorts them by column and then by their place in A's row. The products of one entry
// are then neighbours, in the order in which they are summed.
#include sparse/spgemm_rows
#include sparse/semiring
#include sparse/spgemm_lists

const LANES = $LANES;
const LIST = LANES * $OWN;
const LISTS = THREADS / LANES;

// For each entry of A, its first product, and where in B product 0 would be.
var<workgroup> starts: array<i32, THREADS>;
var<workgroup> origins: array<i32, THREADS>;
#if c_values
// The two factors of each product.
var<workgroup> factors: array<T, $OWN * THREADS>;
var<workgroup> values: array<T, $OWN * THREADS>;
#end
var<private> row: i32;

fn lane() -> i32 { return i32(u32(thread) % LANES); }
fn team() -> i32 { return i32(u32(thread) / LANES); }
fn exists() -> bool { return group * LISTS + team() < args.size; }
fn key_at(number: i32) -> u32 { return lists[list_place(team(), number)]; }

// The thread that staged the entry of A to which a product belongs.
fn entry_of(number: i32) -> u32 {
  var entry = u32(team()) * LANES;
#for I STEPS
  if starts[entry + (LANES >> ($I + 1))] <= number { entry += LANES >> ($I + 1); }
#end
  return entry;
}

fn value_place(number: u32) -> u32 { return number / LANES * THREADS + u32(team()) * LANES + number % LANES; }

// Lists a key for each product, which holds its column above its number.
fn sort_products() {
  row = binned_row(min(group * LISTS + team(), args.size - 1));
  let total = select(0, field(row, PRODUCTS), exists());
  let begin = field(row, A_START);
  let low = field(row, LOW);
  var range = vec2i();
  if begin + lane() < field(row + 1, A_START) {
    let k = a_indices_get(begin + lane());
    range = vec2i(b_offsets_get(k), b_offsets_get(k + 1));
  }
  origins[thread] = range.y - range.x;
  workgroupBarrier();
  var start = 0;
#for I LANES
  if $I < lane() { start += origins[team() * LANES + $I]; }
#end
  workgroupBarrier();
  starts[thread] = start;
  origins[thread] = range.x - start;
  workgroupBarrier();

#for E OWN
  let number$E = $E * LANES + lane();
  let entry$E = entry_of(number$E);
  let q$E = select(0, origins[entry$E] + number$E, number$E < total);
  let column$E = b_indices_get(q$E);
#if c_values
  let factor$E = a_values_get(begin + select(0, i32(entry$E % LANES), number$E < total));
  let value$E = b_values_get(q$E);
#end
#end
#for E OWN
  let kept$E = number$E < total && keeps(row, column$E);
  lists[list_place(team(), number$E)] = select(NO_KEY, (u32(column$E - low) << 8) | u32(number$E), kept$E);
#if c_values
  factors[$E * THREADS + thread] = factor$E;
  values[$E * THREADS + thread] = value$E;
#end
#end
  sort_lists(LIST);
}

#kernel count_by_sort
var<workgroup> totals: array<atomic<i32>, LISTS>;

fn run() {
  if lane() == 0 { atomicStore(&totals[team()], 0); }
  sort_products();
  var before = select(key_at(max($OWN * lane() - 1, 0)), NO_KEY, lane() == 0);
  var count = 0;
#for E OWN
  let key$E = key_at($OWN * lane() + $E);
  count += i32((key$E != NO_KEY) & (key$E >> 8 != before >> 8));
  before = key$E;
#end
  atomicAdd(&totals[team()], count);
  workgroupBarrier();
  if exists() && lane() == 0 { counts_set(row, atomicLoad(&totals[team()])); }
}

#kernel fill_by_sort
// A bit for each place of the sorted lists whose product has the column of the one before.
var<workgroup> repeats: array<atomic<u32>, LISTS * LIST / 32>;

fn run() {
  if thread < LISTS * LIST / 32 { atomicStore(&repeats[thread], 0); }
  sort_products();
  let first = u32(team()) * LIST;
#for E OWN
  let place$E = $E * LANES + lane();
  let key$E = key_at(place$E);
  let repeats$E = (place$E > 0) & (key_at(max(place$E - 1, 0)) >> 8 == key$E >> 8);
  if repeats$E & (key$E != NO_KEY) { atomicOr(&repeats[(first + u32(place$E)) / 32], 1u << (u32(place$E) % 32)); }
#end
  workgroupBarrier();

  let low = field(row, LOW);
  var next = field(row, C_START) + lane();
#for E OWN
  let gaps$E = atomicLoad(&repeats[(first + $E * LANES) / 32]) >> ($E * LANES % 32);
  if !repeats$E & (key$E != NO_KEY) {
    var sum = add_product(identity(), key$E);
    var later = place$E + 1;
    while later < LIST && key_at(later) >> 8 == key$E >> 8 {
      sum = add_product(sum, key_at(later));
      later++;
    }
    let to = next - i32(countOneBits(gaps$E & ((1u << u32(lane())) - 1)));
    c_values_set(to, sum);
#if !KNOWN
    c_indices_set(to, low + i32(key$E >> 8));
#end
  }
  next += LANES - i32(countOneBits(gaps$E << (32 - LANES)));
#end
}

fn add_product(sum: T, key: u32) -> T {
  let at = value_place(key % LIST);
  return accumulate(sum, factors[at], values[at]);
}
