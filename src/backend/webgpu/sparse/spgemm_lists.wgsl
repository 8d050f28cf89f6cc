// Sorts LISTS lists of LIST keys each in workgroup memory, by a bitonic network. A thread holds eight
// keys, and the group's first threads do all the work, so that the others idle in whole warps.

const NO_KEY = 0xffffffffu;
const SORTERS = LISTS * LIST / 8;

// A gap after each eight keys spreads the sorters over the banks.
var<workgroup> lists: array<u32, 9 * SORTERS>;
var<private> low_keys: vec4u;
var<private> high_keys: vec4u;

fn list_place(list: i32, number: i32) -> u32 {
  return u32(list) * (9 * LIST / 8) + u32(number) + u32(number) / 8;
}

// The number of the last key that is not above `key`, among the first `length`, a power of two.
fn find_in_list(list: i32, length: i32, key: u32) -> i32 {
  let first = list_place(list, 0);
  var at = first;
#for I 9
  if (256 >> $I) < LIST {
    let next = at + select(0u, (256 >> $I) * 9 / 8, (256 >> $I) < length);
    at = select(at, next, lists[next] <= key);
  }
#end
  return i32(at - first - (at - first) / 9);
}

fn load_keys(first: u32) -> vec4u {
  return vec4u(lists[first], lists[first + 1], lists[first + 2], lists[first + 3]);
}

fn store_keys() {
#for I 4
  lists[9 * u32(thread) + $I] = low_keys[$I];
  lists[9 * u32(thread) + 4 + $I] = high_keys[$I];
#end
}

fn merge_four(keys: vec4u) -> vec4u {
  let x = vec4u(min(keys.xy, keys.zw), max(keys.xy, keys.zw));
  return vec4u(min(x.x, x.y), max(x.x, x.y), min(x.z, x.w), max(x.z, x.w));
}

fn sort_four(x: vec4u) -> vec4u {
  return merge_four(vec4u(min(x.x, x.y), max(x.x, x.y), max(x.z, x.w), min(x.z, x.w)));
}

fn merge_eight() {
  let lesser = min(low_keys, high_keys);
  high_keys = merge_four(max(low_keys, high_keys));
  low_keys = merge_four(lesser);
}

// Orders each key with one of the thread whose number differs in the bits of `mask`.
fn exchange(sorts: bool, mask: u32, mirrored: bool) {
  if sorts { store_keys(); }
  workgroupBarrier();
  if sorts {
    let other = u32(thread) ^ mask;
    let first = load_keys(9 * other);
    let second = load_keys(9 * other + 4);
    let low = select(first, second.wzyx, mirrored);
    let high = select(second, first.wzyx, mirrored);
    low_keys = select(max(low_keys, low), min(low_keys, low), u32(thread) < other);
    high_keys = select(max(high_keys, high), min(high_keys, high), u32(thread) < other);
  }
  workgroupBarrier();
}

// Sorts the first `length` keys of each list: a power of two, and at least 8.
fn sort_lists(length: i32) {
  let sorts = thread < SORTERS && u32(thread) % (LIST / 8) < u32(length) / 8;
  workgroupBarrier();
  if sorts {
    low_keys = sort_four(load_keys(9 * u32(thread)));
    high_keys = sort_four(load_keys(9 * u32(thread) + 4)).wzyx;
    merge_eight();
  }
  for (var width = 2u; width <= u32(length) / 8; width *= 2) {
    exchange(sorts, width - 1, true);
    for (var distance = width / 4; distance > 0; distance /= 2) { exchange(sorts, distance, false); }
    if sorts { merge_eight(); }
  }
  if sorts { store_keys(); }
  workgroupBarrier();
}
