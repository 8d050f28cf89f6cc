// As backend/math/schur_blocks.hpp.

struct Block {
  a: T,
  b: T,
  c: T,
  d: T,
}

struct Offsets {
  far: C,
  near: C,
}

fn offsets_of(m: Block) -> Offsets {
  let gap = (m.a - m.d) * 0.5;
  let unit = unit_scale(pivot_size(gap) + pivot_size(m.b) + pivot_size(m.c));
  let p = gap * unit;
  let product = times(m.b * unit, m.c * unit);
  let square = times(p, p) + product;
#if COMPLEX
  let root = principal_root(square);
#else
  let root = square_root(abs(square));
  if square < 0 {
    let size = quotient(root, unit);
    return Offsets(C(gap, size), C(gap, -size));
  }
#end
  let far = select(p + root, p - root, real_part(times(conjugate(p), root)) < 0);
  if is_zero(far) { return Offsets(); }
  return Offsets(widened(shrunk(far, unit)), widened(-shrunk(divided(product, far), unit)));
}

struct Turn {
  cosine: T,
  sine: T,
}

fn turn_towards(x: T, y: T) -> Turn {
  let unit = unit_scale(max(largest_part(x), largest_part(y)));
  let size = square_root(squared_magnitude(x * unit) + squared_magnitude(y * unit));
  return Turn(shrunk(x * unit, size), shrunk(y * unit, size));
}

fn conjugate_turn(turn: Turn) -> Turn { return Turn(conjugate(turn.cosine), conjugate(turn.sine)); }

fn turned(turn: Turn, x: T, y: T) -> array<T, 2> {
  return array(times(turn.cosine, x) + times(turn.sine, y),
               times(conjugate(turn.cosine), y) - times(conjugate(turn.sine), x));
}

fn transformed(turn: Turn, m: Block) -> Block {
  let upper = turned(turn, m.a, m.b);
  let lower = turned(turn, m.c, m.d);
  let left = turned(conjugate_turn(turn), upper[0], lower[0]);
  let right = turned(conjugate_turn(turn), upper[1], lower[1]);
  return Block(left[0], right[0], left[1], right[1]);
}

struct Standard {
  block: Block,
  turn: Turn,
}

fn triangularized(m: Block, far: T, near: T) -> Standard {
  let turn = turn_towards(far, m.c);
  return Standard(Block(m.d + far, transformed(turn, m).b, T(), m.d + near), turn);
}

fn standardized(given: Block) -> Standard {
  var m = given;
  if is_zero(m.b) { return Standard(Block(m.d, -m.c, T(), m.a), Turn(T(), from_real(1))); }
  let offsets = offsets_of(m);
#if COMPLEX
  return triangularized(m, offsets.far, offsets.near);
#else
  if offsets.far.y == 0 { return triangularized(m, offsets.far.x, offsets.near.x); }
  var turn = Turn(1, 0);
  if m.a != m.d {
    let twice = turn_towards(m.b + m.c, m.d - m.a);
    turn.cosine = square_root((1 + abs(twice.cosine)) / 2);
    turn.sine = quotient(select(twice.sine, -twice.sine, twice.cosine < 0), 2 * turn.cosine);
    m = transformed(turn, m);
    m.a = (m.a + m.d) / 2;
    m.d = m.a;
  }
  if m.c == 0 || (m.b != 0 && (m.b < 0) != (m.c < 0)) { return Standard(m, turn); }
  let root = square_root(abs(m.b)) * square_root(abs(m.c));
  let second = triangularized(m, root, -root);
  let both = turned(Turn(turn.cosine, -turn.sine), second.turn.cosine, second.turn.sine);
  return Standard(second.block, Turn(both[0], both[1]));
#end
}
