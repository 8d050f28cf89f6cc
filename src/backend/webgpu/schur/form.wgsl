// The similarities of backend/math/schur_form.hpp, on `h` and perhaps `basis`.

fn entry(i: i32, j: i32) -> T { return h_at(group, i, j); }

fn block_at(k: i32) -> Block {
  return Block(entry(k, k), entry(k, k + 1), entry(k + 1, k), entry(k + 1, k + 1));
}

struct Mix {
  v1: T,
  v2: T,
  tau: T,
  beta: T,
  size: i32,
}

fn short_reflector(x: T, y: T, z: T, size: i32) -> Mix {
  let unit = unit_scale(max(largest_part(x), max(largest_part(y), largest_part(z))));
  let r = reflector_of(x * unit, squared_magnitude(y * unit) + squared_magnitude(z * unit));
  return Mix(times(y * unit, r.scale), times(z * unit, r.scale), r.tau, shrunk(r.beta, unit), size);
}

fn conjugate_mix(m: Mix) -> Mix {
  return Mix(conjugate(m.v1), conjugate(m.v2), conjugate(m.tau), m.beta, m.size);
}

// If the size is 2, `v2` is zero, and the last result is to be ignored.
fn mixed(m: Mix, x: T, y: T, z: T) -> array<T, 3> {
  let loss = -times(m.tau, plus_product(plus_product(x, m.v1, y), m.v2, z));
  return array(x + loss, plus_product(y, conjugate(m.v1), loss), plus_product(z, conjugate(m.v2), loss));
}

fn mix_from_left(k: i32, m: Mix, begin: i32, end: i32) {
  if takes(begin, end) {
    let last = k + m.size - 1;
    let x = mixed(conjugate_mix(m), entry(k, thread), entry(k + 1, thread), entry(last, thread));
    h_put(group, k, thread, x[0]);
    h_put(group, k + 1, thread, x[1]);
    if m.size == 3 { h_put(group, last, thread, x[2]); }
  }
  sync();
}

fn mix_from_right(k: i32, m: Mix, begin: i32, end: i32) {
  let last = k + m.size - 1;
  if takes(begin, end) {
    let x = mixed(m, entry(thread, k), entry(thread, k + 1), entry(thread, last));
    h_put(group, thread, k, x[0]);
    h_put(group, thread, k + 1, x[1]);
    if m.size == 3 { h_put(group, thread, last, x[2]); }
  }
#if basis
  if thread < args.h.rows {
    let x = mixed(m, basis_at(group, k, thread), basis_at(group, k + 1, thread),
                  basis_at(group, last, thread));
    basis_put(group, k, thread, x[0]);
    basis_put(group, k + 1, thread, x[1]);
    if m.size == 3 { basis_put(group, last, thread, x[2]); }
  }
#end
  sync();
}

fn finish_block(k: i32) {
  let given = block_at(k);
  if is_zero(given.c) { return; }
  let found = standardized(given);
  sync();
  if thread == 0 {
    h_put(group, k, k, found.block.a);
    h_put(group, k, k + 1, found.block.b);
    h_put(group, k + 1, k, found.block.c);
    h_put(group, k + 1, k + 1, found.block.d);
  }
#if basis
  if takes(k + 2, args.h.rows) {
    let x = turned(conjugate_turn(found.turn), entry(k, thread), entry(k + 1, thread));
    h_put(group, k, thread, x[0]);
    h_put(group, k + 1, thread, x[1]);
  }
  if thread < k {
    let x = turned(found.turn, entry(thread, k), entry(thread, k + 1));
    h_put(group, thread, k, x[0]);
    h_put(group, thread, k + 1, x[1]);
  }
  if thread < args.h.rows {
    let x = turned(found.turn, basis_at(group, k, thread), basis_at(group, k + 1, thread));
    basis_put(group, k, thread, x[0]);
    basis_put(group, k + 1, thread, x[1]);
  }
#end
  sync();
}
