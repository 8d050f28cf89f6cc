// A team of LANES threads owns an output row with few products, of which few meet. It loads them all
// at once, and ranks them by column and then by their place in A's row. The products of one entry
// are then neighbours, in the order in which they are summed.
#include sparse/spgemm_rows
#include sparse/semiring

const LANES = $LANES;
const SIZE = LANES * $OWN;
const TEAMS = THREADS / LANES;
// A key holds a column above the number of its product.
const NO_KEY = 0xffffffffu;

// For each entry of A, its first product, and where in B product 0 would be.
var<workgroup> starts: array<i32, THREADS>;
var<workgroup> origins: array<i32, THREADS>;
var<workgroup> unsorted: array<vec4u, TEAMS * (SIZE / 4 + 1)>;
var<workgroup> sorted: array<u32, TEAMS * SIZE>;
var<workgroup> factors: array<T, TEAMS * SIZE>;
var<workgroup> values: array<T, TEAMS * SIZE>;
// A bit for each place of the sorted list whose product gives no entry of its own.
var<workgroup> skipped: array<atomic<u32>, TEAMS * SIZE / 32>;

fn run() {
  let lane = i32(u32(thread) % LANES);
  let team = i32(u32(thread) / LANES);
  let list = team * SIZE;
  let row = binned_row(min(group * TEAMS + team, args.size - 1));
  let total = select(0, field(row, PRODUCTS), group * TEAMS + team < args.size);
  let begin = field(row, A_START);
  let low = field(row, LOW);
  var range = vec2i();
  if begin + lane < field(row + 1, A_START) {
    let k = a_indices_get(begin + lane);
    range = vec2i(b_offsets_get(k), b_offsets_get(k + 1));
  }
  origins[thread] = range.y - range.x;
  if thread < TEAMS * SIZE / 32 { atomicStore(&skipped[thread], 0); }
  workgroupBarrier();
  var start = 0;
#for I LANES
  if $I < lane { start += origins[team * LANES + $I]; }
#end
  workgroupBarrier();
  starts[thread] = start;
  origins[thread] = range.x - start;
  workgroupBarrier();

#for E OWN
  let number$E = $E * LANES + lane;
  var entry$E = team * LANES;
#for I STEPS
  if starts[entry$E + (LANES >> ($I + 1))] <= number$E { entry$E += LANES >> ($I + 1); }
#end
  let q$E = select(0, origins[entry$E] + number$E, number$E < total);
  let column$E = b_indices_get(q$E);
  let value$E = b_values_get(q$E);
  let factor$E = a_values_get(select(begin, begin + entry$E - team * LANES, number$E < total));
#end
#for E OWN
  let key$E = select(NO_KEY, (u32(column$E - low) << 8) | u32(number$E), number$E < total);
  factors[list + number$E] = factor$E;
  values[list + number$E] = value$E;
  var rank$E = 0;
#end
  let lines = team * (SIZE / 4 + 1);
  unsorted[lines + lane] = vec4u(key0, key1, key2, key3);
  unsorted[lines + LANES + lane] = vec4u(key4, key5, key6, key7);
  workgroupBarrier();
  for (var line = 0; line < select(LANES, 2 * LANES, total > SIZE / 2); line += 2) {
#for I 2
    let others$I = unsorted[lines + line + $I];
#for E OWN
    rank$E += i32(others$I.x < key$E) + i32(others$I.y < key$E) + i32(others$I.z < key$E) + i32(others$I.w < key$E);
#end
#end
  }
#for E OWN
  if number$E < total { sorted[list + rank$E] = key$E; }
#end
  workgroupBarrier();

  var leads = 0u;
#for E OWN
  if number$E < total {
    let column = sorted[list + number$E] >> 8;
    if (number$E == 0 || sorted[list + max(number$E - 1, 0)] >> 8 != column) && keeps(row, low + i32(column)) {
      leads |= 1u << $E;
    } else {
      atomicOr(&skipped[(list + number$E) >> 5], 1u << (u32(number$E) % 32));
    }
  }
#end
  workgroupBarrier();

  var next = field(row, C_START) + lane;
#for E OWN
  let gaps$E = atomicLoad(&skipped[(list + $E * LANES) >> 5]) >> ($E * LANES % 32);
  if (leads & (1u << $E)) != 0 {
    var place = number$E;
    var key = sorted[list + place];
    let column = key >> 8;
    var sum = identity();
    loop {
      sum = accumulate(sum, factors[list + i32(key & 255)], values[list + i32(key & 255)]);
      place++;
      if place == total { break; }
      key = sorted[list + place];
      if key >> 8 != column { break; }
    }
    let to = next - i32(countOneBits(gaps$E & ((1u << u32(lane)) - 1)));
    c_values_set(to, sum);
#if !KNOWN
    c_indices_set(to, low + i32(column));
#end
  }
  next += LANES - i32(countOneBits(gaps$E << (32 - LANES)));
#end
}
